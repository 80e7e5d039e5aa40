#!/bin/sh
# Usage: prepare_wine.sh FOLDER
# Makes a Windows Python 3.9 with the real MetaTrader5 package in FOLDER, once, and prints the path of python.exe:
#   TRADER_WINDOWS_PYTHON=$(tests/bridge/prepare_wine.sh .wine-python) pytest -m wine
# Needs micromamba, and pip in $PYTHON (default python3).
set -eu
folder=$(realpath -m "$1")
if [ ! -d "$folder/Lib/site-packages/MetaTrader5" ]; then
    micromamba create --yes --quiet --prefix "$folder" --platform win-64 --channel conda-forge python=3.9 >&2
    rm -rf "${folder:?}/lib" # It differs from Lib only by case, which confuses Wine.
    # NumPy 2 calls a function that Wine 8 lacks.
    "${PYTHON:-python3}" -m pip install --quiet --no-deps --no-compile --only-binary=:all: --platform win_amd64 \
        --python-version 3.9 --target "$folder/Lib/site-packages" numpy==1.26.4 waitress MetaTrader5 >&2
fi
echo "$folder/python.exe"
