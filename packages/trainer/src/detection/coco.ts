// The categories of the COCO data set (Lin et al., 2014). A dash is an id that was never labelled.
const NAMES = `background, person, bicycle, car, motorcycle, airplane, bus, train, truck, boat,
  traffic light, fire hydrant, -, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow,
  elephant, bear, zebra, giraffe, -, backpack, umbrella, -, -, handbag, tie, suitcase, frisbee, skis,
  snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket,
  bottle, -, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli,
  carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, -, dining table, -, -, toilet,
  -, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, -,
  book, clock, vase, scissors, teddy bear, hair drier, toothbrush`.split(/,\s+/);

/** COCO's names by their original ids, up to 90. 0 is the background, and 13 is the stop sign. */
export const COCO_91_CLASSES: readonly string[] = NAMES.map((name, id) =>
  name === '-' ? `${id}` : name,
);

/** COCO's 80 names, numbered without gaps. 0 is the background, and 12 is the stop sign. */
export const COCO_80_CLASSES: readonly string[] = NAMES.filter((name) => name !== '-');
