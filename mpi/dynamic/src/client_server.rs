//! `MPI_Open_port`, `MPI_Comm_accept` and their kin.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_int;
use std::rc::Rc;

use ringway::Address;
use ringway_mpi::abi::{Abi, Class, CommHandle, ConstText, InfoHandle, Out, Text};
use ringway_mpi::error::{Result, error};
use ringway_mpi::info::Info;
use ringway_mpi::runtime::runtime;
use ringway_mpi::{communicator, constructor};

use crate::port::{self, Conversation, Port};
use crate::wait::Timeout;

type Ports = RefCell<HashMap<Address, Port>>;

fn ports() -> Result<Rc<Ports>> {
    runtime().device().map(|_| runtime().state())
}

fn find(address: &Address) -> Result<Port> {
    let found = ports()?.borrow().get(address).cloned();
    found.ok_or_else(|| error!(Port, "the port has been closed, or is another process's"))
}

/// The arguments that only the root of an accept or a connect gives.
fn port_and_timeout<A: Abi>(name: &ConstText, info: InfoHandle<A>) -> Result<(Address, Timeout)> {
    let address = port::parse(name.check("port_name")?)?;
    Ok((address, Timeout::of(&Info::of(info)?)?))
}

pub fn open_port<A: Abi>(info: InfoHandle<A>, name: Text) -> Result {
    let (ports, _) = (ports()?, Info::of(info)?);
    let port = Port::open(true)?;
    let text = port.name();
    name.store("port_name", A::MAX_PORT_NAME, text.as_bytes())?;
    ports
        .borrow_mut()
        .insert(port::parse(text.as_bytes())?, port);
    Ok(())
}

pub fn close_port(name: ConstText) -> Result {
    let address = port::parse(name.check("port_name")?)?;
    find(&address)?;
    ports()?.borrow_mut().remove(&address);
    Ok(())
}

pub fn accept<A: Abi>(
    name: ConstText,
    info: InfoHandle<A>,
    root: c_int,
    comm: CommHandle<A>,
    new: Out<CommHandle<A>>,
) -> Result {
    communicator::with(comm, |comm| {
        let (root, new) = (constructor::check_root(comm, root)?, new.check("newcomm")?);
        let next_client = || {
            let (address, timeout) = port_and_timeout(&name, info)?;
            // Another thread may close the port meanwhile.
            let check = || find(&address).and(timeout.check("client has connected"));
            let conversation = find(&address)?.accept(&check)?;
            Ok(move |sent: &[u8]| conversation.trade(sent))
        };
        // A client that fails halfway is no failure of the server's.
        let inter = loop {
            if let Ok(inter) = constructor::connect(comm, root, next_client)? {
                break inter;
            }
        };
        new.set(communicator::adopt(comm, Some(inter)));
        Ok(())
    })
}

pub fn connect<A: Abi>(
    name: ConstText,
    info: InfoHandle<A>,
    root: c_int,
    comm: CommHandle<A>,
    new: Out<CommHandle<A>>,
) -> Result {
    communicator::with(comm, |comm| {
        let (root, new) = (constructor::check_root(comm, root)?, new.check("newcomm")?);
        let inter = constructor::connect(comm, root, || {
            let (address, timeout) = port_and_timeout(&name, info)?;
            let conversation =
                Conversation::begin(&address, &|| timeout.check("server has accepted"))?;
            let closed = || error!(Port, "the port has been closed, or its process has ended");
            let conversation = conversation.ok_or_else(closed)?;
            Ok(move |sent: &[u8]| conversation.trade(sent))
        })?;
        let inter = inter.map_err(|error| error.into_class(Class::Port))?;
        new.set(communicator::adopt(comm, Some(inter)));
        Ok(())
    })
}
