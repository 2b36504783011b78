"""The containers that hold one image for each target."""
