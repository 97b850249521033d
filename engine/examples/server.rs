//! A server whose clients come and go: `cargo run --example server`.
//!
//! Each client uploads a long active message, asks for its sum, and says goodbye. The server has a
//! handler for each, and never waits within one.

use std::collections::HashMap;
use std::error::Error;
use std::io::IoSliceMut;
use std::sync::{Arc, Mutex};
use std::thread;

use ringway::{Address, Counter, Device, Filter, Payload, Peer, ThreadLevel};

const CLIENTS: u8 = 3;
const UPLOAD: u64 = 1;
const GOODBYE: u64 = 2;
const ANSWER: u64 = 3;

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

    drop(device.start_active(server, GOODBYE.into(), Vec::new())?);
    device.flush_to(Some(server))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (device, answers) = (open()?, Counter::new());
    let uploads = Arc::new(Mutex::new(HashMap::<Peer, Vec<u8>>::new()));

    let (stored, answered) = (uploads.clone(), answers.clone());
    device.on_active_tag(UPLOAD, 0, move |_, status, payload| {
        let Payload::Long(message) = payload else {
            return;
        };
        let (stored, answered) = (stored.clone(), answered.clone());
        let upload = message.start_receive(vec![0; status.len]);
        upload.on_end(move |device, result, bytes| {
            let Ok(status) = result else { return };
            let sum: u64 = bytes.iter().map(|&byte| u64::from(byte)).sum();
            stored.lock().unwrap().insert(status.peer, bytes);
            let parts = vec![sum.to_le_bytes().to_vec(), b"stored".to_vec()];
            (device.start_send_vectored(status.peer, ANSWER.into(), parts)).count(&answered);
        });
    });
    let stored = uploads.clone();
    device.on_active_tag(GOODBYE, 0, move |device, status, _| {
        println!(
            "{} came by {:?}",
            status.peer,
            device.fabric_of(status.peer)
        );
        stored.lock().unwrap().remove(&status.peer);
        device.remove_peer(status.peer);
    });

    let address = device.address();
    let clients = thread::spawn(move || (1..=CLIENTS).try_for_each(|byte| client(&address, byte)));
    device.wait_counter(&answers, CLIENTS.into());
    device.wait_until(|| uploads.lock().unwrap().is_empty());
    clients.join().expect("no client panics")?;
    println!(
        "Ringway {} served {} clients",
        ringway::VERSION,
        answers.ended()
    );
    Ok(())
}
