//! Where a profile goes. No file is replaced unless the user has asked for that.

use std::env;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub struct Destination {
    pub path: PathBuf,
    replace: bool,
    /// The user's own file, which every job reads.
    usual: Option<PathBuf>,
}

fn is_taken(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// Such as `/dev/null` or a pipe, which is written to and never replaced.
fn is_stream(path: &Path) -> bool {
    path.exists() && !path.is_file() && !path.is_dir()
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|it| *it != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

impl Destination {
    /// Settles the place and tries it, so that a wrong path does not cost a whole run.
    pub fn choose(output: Option<PathBuf>, force: bool) -> Result<Destination, String> {
        let usual = ringway_tuning::user_file(|name| env::var_os(name));
        let path = match (output, &usual) {
            (Some(path), _) => path,
            (None, None) => return Err("HOME is not set; say where to write with --output".into()),
            (None, Some(usual)) => {
                // The trial below says what is wrong, if this fails.
                let _ = fs::create_dir_all(folder_of(usual));
                let beside = (1..).map(|nth| usual.with_file_name(format!("tuned-{nth}.toml")));
                let mut places = [usual.clone()].into_iter().chain(beside);
                places.find(|it| force || !is_taken(it)).unwrap_or_default()
            }
        };
        let destination = Destination {
            path,
            replace: force,
            usual,
        };
        let path = &destination.path;
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(format!(
                "{} is a folder; give --output a file's name",
                path.display()
            ));
        } else if is_stream(path) {
            return Ok(destination);
        } else if is_taken(path) && !force {
            return Err(format!(
                "{} exists; give --force to replace it, or another name to --output",
                path.display()
            ));
        }
        let tried = tempfile::tempfile_in(folder_of(&destination.real()));
        tried.map_err(|error| destination.cannot(error))?;
        Ok(destination)
    }

    /// A link stays a link.
    fn real(&self) -> PathBuf {
        fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone())
    }

    fn cannot(&self, error: io::Error) -> String {
        format!("cannot write {}: {error}", self.path.display())
    }

    /// A job that starts meanwhile sees the whole of the old file, or of the new.
    pub fn write(&self, text: &str) -> Result<(), String> {
        let write = || {
            if is_stream(&self.path) {
                return fs::write(&self.path, text);
            }
            let real = self.real();
            let old = fs::metadata(&real).map(|it| it.permissions());
            let mut aside = tempfile::Builder::new()
                .permissions(old.unwrap_or(Permissions::from_mode(0o666)))
                .tempfile_in(folder_of(&real))?;
            aside.write_all(text.as_bytes())?;
            // Or a crash could leave an empty file in the place of the user's settings.
            aside.as_file().sync_all()?;
            match self.replace {
                true => aside.persist(real)?,
                false => aside.persist_noclobber(real)?,
            };
            Ok(())
        };
        write().map_err(|error| self.cannot(error))
    }

    /// What the user must do for jobs to get the profile.
    pub fn advice(&self) -> String {
        let path = self.path.display();
        match &self.usual {
            _ if is_stream(&self.path) => format!("Wrote {path}."),
            Some(usual) if fs::canonicalize(usual).is_ok_and(|it| it == self.real()) => {
                format!("Wrote {path}. Your jobs use it from now on.")
            }
            Some(usual) => format!(
                "Wrote {path}. To use it, give it to --config, or move it to {}.",
                usual.display()
            ),
            None => format!("Wrote {path}. To use it, give it to --config."),
        }
    }
}
