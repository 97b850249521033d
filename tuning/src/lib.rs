//! Ringway's settings and placement.
