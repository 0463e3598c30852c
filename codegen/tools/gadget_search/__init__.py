"""Finds the cheapest first-order gadget for a Boolean function of two shared inputs."""
