"""Logs the same few things with the Python writer that the first argument names."""
import sys

import numpy as np

name, log_dir = sys.argv[1:]
pixels = np.full((4, 6, 3), 200, np.uint8)
values = np.array([1.0, 2.0, 2.0, 5.0])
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
        writer.add_hparams({"rate": 0.5, "name": "a"}, {})
