//! The user's key, and addresses that are sealed with it.
//!
//! An address holds its device's secret. A sealed one may be logged, or given to whoever asks, since
//! only a process that can read the key's file can open it.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use aes_siv::KeyInit;
use aes_siv::siv::Aes128Siv;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ringway::Address;
use rustix::rand::{GetRandomFlags, getrandom};
use tempfile::NamedTempFile;

use crate::log;
use crate::object::Outcome;
use crate::sys::*;

/// The cipher is deterministic, so one address always gives one text.
pub struct Key {
    cipher: Aes128Siv,
    file: PathBuf,
}

/// Processes may race to do this, on several hosts, and all then read the winner's file.
fn create(file: &Path) -> io::Result<()> {
    let folder = file.parent().expect("the file is in a folder");
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let (mut bytes, mut draft) = ([0; 32], NamedTempFile::new_in(folder)?);
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    writeln!(draft, "{}", BASE64.encode(bytes))?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn read(file: &Path) -> io::Result<Aes128Siv> {
    if !file.try_exists()? {
        create(file)?;
    }
    if fs::metadata(file)?.mode() & 0o077 != 0 {
        let remedy = "other users have access to it; delete it, or run `chmod 600` on it";
        return Err(io::Error::new(ErrorKind::PermissionDenied, remedy));
    }
    let text = fs::read_to_string(file)?;
    let bytes = BASE64.decode(text.trim_start_matches('\u{feff}').trim());
    let cipher = bytes
        .ok()
        .and_then(|it| Aes128Siv::new_from_slice(&it).ok());
    cipher.ok_or_else(|| io::Error::other("it is damaged; copy it again, or delete it"))
}

impl Key {
    /// Reads the key, which is made at its first use.
    pub fn load() -> Outcome<Key> {
        let Some(settings) = ringway_tuning::user_file(|name| std::env::var_os(name)) else {
            log::warn(
                "names need a key, which is kept under HOME or XDG_CONFIG_HOME; set one of them",
            );
            return Err(FI_EACCES);
        };
        let (file, _reserved) = (
            settings.with_file_name("names.key"),
            ringway::raw::reserve_standard_descriptors(),
        );
        let cipher =
            read(&file).map_err(|it| log::refusal(format_args!("use the key {file:?}"), it))?;
        Ok(Key { cipher, file })
    }

    /// `port` is that of the service which gives out the text, or 0. So nobody can pass off one
    /// service's answer as another's.
    pub fn seal(&mut self, address: &Address, port: u16) -> String {
        let sealed = self
            .cipher
            .encrypt([port.to_be_bytes()], address.as_bytes());
        BASE64.encode(sealed.expect("there is one header"))
    }

    pub fn open(&mut self, text: &[u8], port: u16) -> Outcome<Address> {
        let sealed = BASE64.decode(text).unwrap_or_default();
        let Ok(bytes) = self.cipher.decrypt([port.to_be_bytes()], &sealed) else {
            log::warn(format_args!(
                "a peer's address is damaged, or was not sealed with the key {:?}; give both ends the same file",
                self.file
            ));
            return Err(FI_EACCES);
        };
        Address::from_bytes(&bytes).map_err(log::failure)
    }
}
