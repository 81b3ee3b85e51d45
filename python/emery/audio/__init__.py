"""Reads recordings, changes their rate and turns them into spectrograms."""

from emery.audio._files import load
from emery.audio._resample import resample
from emery.audio._spectrogram import log_mel_spectrogram

__all__ = ["load", "log_mel_spectrogram", "resample"]
