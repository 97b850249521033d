//! Opening a domain.

use std::ffi::c_int;

use super::info::Hints;
use super::{address_vector, counter, endpoint, queue, region};
use crate::domain::Domain;
use crate::object::{Object, return_status};
use crate::sys::*;

pub unsafe extern "C" fn open(
    fabric: Handle,
    info: *const fi_info,
    into: Out,
    context: Context,
) -> c_int {
    return_status(|| {
        // SAFETY: the program guarantees a whole `fi_info`, or null.
        let hints = unsafe { Hints::read(info) }?;
        let head = fid_domain {
            fid: Domain::fid(context),
            ops: &const {
                fi_ops_domain::new(
                    address_vector::open,
                    queue::open,
                    endpoint::open,
                    counter::open,
                    endpoint::query_atomic,
                )
            },
            mr: &region::CALLS,
        };
        let mut domain = Domain::new(head, fabric.hold()?, hints.format());
        if hints.threading() != FI_THREAD_DOMAIN {
            domain.add_lock()?;
        }
        domain.background.is_automatic = hints.is_automatic();
        // SAFETY: the program guarantees the `fi_info`. Here its bits are a choice, not an offer.
        let attributes = unsafe { info.as_ref().and_then(|it| it.domain_attr.as_ref()) };
        domain.mr_mode = attributes.map_or(0, |it| it.mr_mode);
        domain.open(into)
    })
}
