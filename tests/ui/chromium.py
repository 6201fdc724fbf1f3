"""The system's Chromium, started so that it asks nothing of the network."""

import shutil

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LACKING = "Chromium is not installed: apt install chromium"


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


def launch(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
