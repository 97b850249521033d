//! The fabric.

use std::ffi::c_int;

use super::{domain, events, waiting};
use crate::domain::Fabric;
use crate::object::{Object, return_status};
use crate::sys::*;

pub extern "C" fn open(attributes: Option<&fi_fabric_attr>, into: Out, context: Context) -> c_int {
    return_status(|| {
        let head = fid_fabric {
            fid: Fabric::fid(context),
            ops: &const { fi_ops_fabric::new(domain::open, events::open, waiting::try_wait) },
            api_version: attributes.ok_or(FI_EINVAL)?.api_version,
        };
        Fabric(head).open(into)
    })
}
