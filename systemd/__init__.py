"""Unit files, installed as package data of `trader.systemd`."""
