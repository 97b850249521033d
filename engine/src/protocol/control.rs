//! Control packets. Each peer has a queue of them, which goes ahead of its messages.

use ringway_fabrics::{Fabric, Link};

use super::packet::Control;
use super::requests::Stage;
use super::{Core, send_bytes};

impl<F: Fabric> Core<F> {
    /// Queues a control packet. The caller sees to [`Core::send_controls`].
    pub(super) fn queue(&mut self, link: Link, control: Control) {
        if self.remote(link).lost.is_none() {
            self.remote(link).controls.push_back(control);
        }
    }

    /// Completes a request once the peer has been sent all that it needs to hear.
    pub(super) fn close(&mut self, link: Link, id: u32) {
        if self.remote(link).controls.is_empty() {
            self.finish(link, id);
        } else {
            self.requests[id].stage = Stage::Closing;
            self.queue(link, Control::Complete(id));
        }
    }

    /// Sends the control packets that have room. Returns whether any did.
    pub(super) fn send_controls(&mut self, link: Link) -> bool {
        let mut moved = false;
        while let Some(control) = self.remotes[link.index()].controls.front() {
            let sent = match *control {
                Control::Bare(header) => send_bytes(&mut self.fabric, link, header, &[]),
                Control::Clear(header, clear) => {
                    send_bytes(&mut self.fabric, link, header, bytemuck::bytes_of(&clear))
                }
                Control::Complete(id) => {
                    self.finish(link, id);
                    true
                }
            };
            if !sent {
                self.mark_busy(link);
                break;
            }
            self.remote(link).controls.pop_front();
            moved = true;
        }
        moved
    }
}
