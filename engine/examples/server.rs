//! A server whose clients come and go: `cargo run --example server`.
//!
//! Each client uploads a long active message, gets its sum back, and reads its own number from a
//! window. Then it just ends, as one that is killed would. The server never waits within a handler.

use std::error::Error;
use std::io::IoSliceMut;
use std::sync::mpsc;
use std::thread;

use ringway::{Address, AtomicOp, Atomics, Counter, Device, Filter, Payload, ThreadLevel};

const CLIENTS: u8 = 3;
const UPLOAD: u64 = 1;
const ANSWER: u64 = 2;
const WANT_KEY: u64 = 3;

fn open() -> Result<Device, ringway::Error> {
    ringway::init(ringway::pre_init(ThreadLevel::Serialized)?)
}

fn client(server: &Address, byte: u8) -> Result<(), ringway::Error> {
    let device = open()?;
    let server = device.add_peer(server)?;
    device.send_active_long(server, UPLOAD.into(), &vec![byte; 1 << 20])?;

    // The answer is one message, which fills two places here.
    let (mut sum, mut text) = ([0; 8], [0; 6]);
    let parts = &mut [IoSliceMut::new(&mut sum), IoSliceMut::new(&mut text)];
    device.receive_vectored(Filter::exactly(server, ANSWER), parts)?;
    assert_eq!(
        (u64::from_le_bytes(sum), &text),
        (u64::from(byte) << 20, b"stored")
    );

    let mut key = [0; 64];
    device.send_active(server, WANT_KEY.into(), &[])?;
    let len = device
        .receive(Filter::exactly(server, WANT_KEY), &mut key)?
        .len;
    let keys = device
        .attach(server, &key[..len])?
        .atomic(0, AtomicOp::<u8>::Load)?;
    assert_eq!(keys, byte);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (device, answers) = (open()?, Counter::new());
    let (store, stored) = mpsc::channel();

    // A handler or a callback that is set on the device owns what it uses.
    let answered = answers.clone();
    device.on_active_tag(UPLOAD, 0, move |_, status, payload| {
        let Payload::Long(message) = payload else {
            return;
        };
        let (store, answered) = (store.clone(), answered.clone());
        let upload = message.start_receive(vec![0; status.len]);
        upload.on_end(move |device, result, bytes| {
            let Ok(status) = result else { return };
            let sum: u64 = bytes.iter().map(|&byte| u64::from(byte)).sum();
            store.send(bytes).expect("the store outlives the clients");
            let parts = vec![sum.to_le_bytes().to_vec(), b"stored".to_vec()];
            (device.start_send_vectored(status.peer, ANSWER.into(), parts)).count(&answered);
        });
    });

    let address = device.address();
    let clients = thread::spawn(move || (1..=CLIENTS).try_for_each(|byte| client(&address, byte)));
    let window = device.expose(1, Atomics::Processor)?;
    device.scope(|scope| {
        // One that is set on a scope may borrow. This one counts the keys that it has given out.
        scope.on_active_tag(WANT_KEY, 0, |device, status, _| {
            let counted = window.atomic(0, AtomicOp::Add(1_u8));
            if let Ok(key) = counted.and_then(|_| window.key_for(status.peer)) {
                drop(device.start_send(status.peer, WANT_KEY.into(), key));
            }
        })?;
        let mut gone = 0;
        device.wait_until(|| {
            while let Some(client) = device.next_lost() {
                device.remove_peer(client);
                gone += 1;
            }
            gone == CLIENTS
        });
        Ok::<(), ringway::Error>(())
    })?;
    clients.join().expect("no client panics")?;
    let (version, uploads) = (ringway::VERSION, stored.try_iter().count());
    println!(
        "Ringway {version} stored {uploads} uploads, and sent {} answers",
        answers.ended()
    );
    Ok(())
}
