"""Solves Poisson's equation with PETSc and the solvers that it links, and prints the answers."""

import importlib
from pathlib import Path

PETSc = importlib.import_module("petsc4py.PETSc")
SIDE = 40

grid = PETSc.DMDA().create([SIDE, SIDE], stencil_width=1)
matrix, load = grid.createMatrix(), grid.createGlobalVec()
(left, right), (bottom, top) = grid.getRanges()
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
for y in range(bottom, top):
    for x in range(left, right):
        row.index = x, y
        load.array[(y - bottom) * (right - left) + x - left] = 1 + x * y % 7
        for at in [(x, y), (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]:
            if min(at) >= 0 and max(at) < SIDE:
                column.index = at
                matrix.setValueStencil(row, column, 4 if at == (x, y) else -1)
matrix.assemble()

for method, preconditioner, package in [
    ("cg", "bjacobi", None),
    ("gmres", "asm", None),
    ("cg", "gamg", None),
    ("gmres", "hypre", None),
    ("preonly", "lu", "mumps"),
    ("preonly", "lu", "superlu_dist"),
]:
    solver, solution = PETSc.KSP().create(), grid.createGlobalVec()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.setTolerances(rtol=1e-12)
    solver.getPC().setType(preconditioner)
    if package:
        solver.getPC().setFactorSolverType(package)
    solver.solve(load, solution)
    assert solver.getConvergedReason() > 0
    PETSc.Sys.Print("answer", package or preconditioner, solution.norm())
    solver.destroy()

for line in Path("/proc/self/maps").read_text().splitlines():
    if "/libmpi.so" in line:
        PETSc.Sys.Print("library", line.split(maxsplit=5)[-1])
