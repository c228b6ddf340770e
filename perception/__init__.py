"""Pixels in, detections out."""
