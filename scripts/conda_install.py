"""Installs one conda-forge package, with its dependencies, on a machine that has no conda."""

import argparse
import asyncio

from rattler import VirtualPackage, install, solve


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("package")
    args = parser.parse_args()
    records = await solve(["conda-forge"], [args.package], virtual_packages=VirtualPackage.detect())
    await install(records, args.folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main())
