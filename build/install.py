"""Installs conda-forge packages without a conda client: install.py PREFIX SPEC..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


asyncio.run(main(sys.argv[1], sys.argv[2:]))
# rattler's threads can crash the interpreter as it shuts down, after the work is done.
os._exit(0)
