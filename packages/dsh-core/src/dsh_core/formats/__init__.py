"""Codecs between other programs' formats and the model."""
