"""Atomic files, parallel maps, progress, resumable work and service addresses."""
