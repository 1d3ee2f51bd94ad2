"""Reading Keras's model files."""
