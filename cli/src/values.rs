//! The values of options that `ringway bench` and `ringway tune` both have.

use std::ffi::OsString;
use std::time::Duration;

use lexopt::{Error, Parser, ValueExt};

/// The value of the option `name`. `--output --force` has forgotten one.
pub fn next(parser: &mut Parser, name: &str) -> Result<OsString, Error> {
    match parser.value()? {
        value if value.is_empty() || value.as_encoded_bytes().starts_with(b"--") => {
            Err(format!("{name} needs a value").into())
        }
        value => Ok(value),
    }
}

/// That of `--seconds`.
pub fn seconds(value: OsString) -> Result<Duration, Error> {
    let text = value.string()?;
    match text.trim().trim_end_matches('s').parse::<f64>() {
        Ok(seconds @ 0.0..=3600.0) => Ok(Duration::from_secs_f64(seconds.abs())),
        _ => Err(format!("--seconds is {text:?}, not a number from 0 to 3600").into()),
    }
}
