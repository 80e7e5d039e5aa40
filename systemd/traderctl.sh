#!/bin/sh
# Runs trader as the service does: with its user, config, credentials and state folder. Written by `trader units`.
# Example: sudo traderctl status
set -eu
if [ "$(id -u)" != 0 ]; then
    exec sudo "$0" "$@"
fi
MODE=paper
. /etc/trader/service.env
umask 077
exec setpriv --reuid trader --regid trader --init-groups --no-new-privs --reset-env env \
    LANG=C.UTF-8 \
    TRADER_CONFIG=/etc/trader/config.toml \
    TRADER_STATE_DIR="/var/lib/trader/$MODE" \
    CREDENTIALS_DIRECTORY=/etc/trader/credentials \
    XDG_CACHE_HOME=/var/cache/trader \
    /opt/trader/venv/bin/trader "$@"
