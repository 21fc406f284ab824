"""Brings a deployment back after a reboot or a crash."""
