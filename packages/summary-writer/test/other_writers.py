"""Logs the same few things with the Python writer that the first argument names."""
import sys

import numpy as np

name, log_dir = sys.argv[1:]
pixels = np.full((4, 6, 3), 200, np.uint8)
values = np.array([1.0, 2.0, 2.0, 5.0])
halves = [1.5, -0.25, 0.0, 2.0**-24, float("inf")]
sound = np.zeros(100, np.float32)

if name == "tf.summary":
    import tensorflow as tf
    from tensorboard.plugins.hparams import api

    with tf.summary.create_file_writer(log_dir).as_default():
        for step in range(2):
            tf.summary.scalar("loss", step / 2, step)
        tf.summary.text("notes", "猫", 2)
        tf.summary.image("picture", pixels[None], 3)
        tf.summary.histogram("weights", values, 4)
        tf.summary.audio("sound", sound[None, :, None], 8000, 5)
        api.hparams({"rate": 0.5, "name": "a"})
        api.hparams_config([api.HParam("rate"), api.HParam("name")], [api.Metric("score")])
        tf.summary.scalar("score", 3, 0)
        for dtype in (tf.float16, tf.bfloat16):
            tf.summary.write(dtype.name, tf.constant(halves, dtype), 6)
            # Unlike the line above, this lists the values, and a repeated one only once.
            listed = tf.make_tensor_proto(halves[0], dtype, [2])
            summary = tf.compat.v1.Summary(value=[{"tag": "listed " + dtype.name, "tensor": listed}])
            tf.summary.experimental.write_raw_pb(summary.SerializeToString(), 6)
        for dtype in (tf.uint32, tf.uint64, tf.complex64):
            tf.summary.write(dtype.name, tf.constant([1, 2], dtype), 6)
else:
    if name == "torch":
        from torch.utils.tensorboard import SummaryWriter
    else:
        from tensorboardX import SummaryWriter

    with SummaryWriter(log_dir) as writer:
        writer.add_scalar("loss", 0.0, 0)
        writer.add_scalar("loss", 0.5, 1, **({"new_style": True} if name == "torch" else {}))
        writer.add_text("notes", "猫", 2)
        writer.add_image("picture", pixels, 3, dataformats="HWC")
        writer.add_histogram("weights", values, 4)
        writer.add_audio("sound", sound, 5, 8000)
        writer.add_hparams({"rate": 0.5, "name": "a"}, {"score": 3})
        if name == "torch":
            import torch

            writer.add_tensor("float16", torch.tensor(halves, dtype=torch.float16), 6)
            writer.add_tensor("bfloat16", torch.tensor(halves, dtype=torch.bfloat16), 6)
