"""The daemon: scheduler, signals, systemd, alerts and metrics."""
