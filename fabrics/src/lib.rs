//! Ordered, reliable frames and bulk copies between two Ringway devices.
