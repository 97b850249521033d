//! A camera process sends frames that its parent reads where they were written:
//! `cargo run --release --example zero_copy`.

use std::error::Error;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use ringway::{Address, Device, Filter, Label, ThreadLevel};

const FRAME: u64 = 0;
const FRAMES: u32 = 20;
const FRAME_LEN: usize = 640 * 480;

fn main() -> Result<(), Box<dyn Error>> {
    let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
    if std::env::args().len() > 1 {
        camera(&device)
    } else {
        viewer(&device)
    }
}

fn camera(device: &Device) -> Result<(), Box<dyn Error>> {
    let mut address = Vec::new();
    std::io::stdin().read_to_end(&mut address)?;
    let viewer = device.add_peer(&Address::from_bytes(&address)?)?;
    for number in 0..FRAMES {
        let mut frame = device.loan(viewer, FRAME_LEN)?;
        frame.fill(number as u8);
        let (tag, data) = (FRAME, number);
        device.send_loan(Label { tag, data }, frame)?;
    }
    Ok(())
}

fn viewer(device: &Device) -> Result<(), Box<dyn Error>> {
    let mut command = Command::new(std::env::current_exe()?);
    let mut camera = command.arg("camera").stdin(Stdio::piped()).spawn()?;
    (camera.stdin.take().ok_or("no pipe")?).write_all(device.address().as_bytes())?;

    let (_, first) = device.receive_in_place(Filter::any())?;
    for _ in 1..FRAMES {
        let (status, frame) = device.receive_in_place(Filter::any())?;
        assert!(frame.iter().all(|&pixel| pixel == status.data as u8));
        // Dropping the frame gives its buffer back to the camera.
    }

    // A frame that is held outlasts its sender.
    assert!(camera.wait()?.success());
    assert!(first.iter().all(|&pixel| pixel == 0));
    println!("read {FRAMES} frames of {} bytes in place", first.len());
    Ok(())
}
