"""Installs conda-forge packages, with their dependencies, on a machine that has no conda."""

import argparse
import asyncio
import os

from rattler import VirtualPackage, install, solve


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("packages", nargs="+")
    args = parser.parse_args()
    records = await solve(["conda-forge"], args.packages, virtual_packages=VirtualPackage.detect())
    await install(records, args.folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main())
    # The library's threads outlive the work, and can crash an interpreter that is shutting down.
    os._exit(0)
