"""Reading TensorFlow's checkpoints."""
