//! Reading one TOML file of settings.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::kind::KIB;
use super::{Entry, Settings, SettingsError, Variables};

/// Every rank reads the file, so a wrong path such as a data set's must fail at once.
pub(super) const LIMIT_KIB: usize = 256;
const SHOWN_CHARS: usize = 80;

impl Settings {
    /// Returns what the file sets, as variables.
    pub(super) fn read_file(&mut self, path: &Path) -> Result<Variables, SettingsError> {
        let bytes = read_bounded(path)?;
        let place = |offset: usize| {
            let line = 1 + bytes.iter().take(offset).filter(|&&b| b == b'\n').count();
            format!("{}, line {line}", path.display())
        };
        let text = str::from_utf8(&bytes).map_err(|error| {
            let place = place(error.valid_up_to());
            SettingsError(format!("{place}: not UTF-8; save the file as UTF-8"))
        })?;
        let table = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let (place, line) = (place(offset), show_line(text, offset));
            SettingsError(format!(
                "{place}: not TOML: {} in <{line}>; a line looks like \
                 shm.eager_limit = \"16KiB\", quotes included",
                error.message()
            ))
        })?;

        let mut pairs = Vec::new();
        flatten("", table.get_ref(), &mut pairs);
        pairs.sort_by_key(|(_, value)| value.span().start);
        let mut seen = Variables::new();
        for (key, value) in pairs {
            let place = place(value.span().start);
            let entry = match Entry::find(&key) {
                Ok(entry) => entry,
                Err(why) => {
                    self.warnings.push(format!("{place}: ignored: {why}"));
                    continue;
                }
            };
            let subject = format!("{place}: {}", entry.key);
            if seen.contains_key(&entry.variable()) {
                return Err(SettingsError(format!("{subject} is set twice; keep one")));
            }
            let written = &text[value.span()];
            let plain = as_text(value.get_ref())
                .filter(|plain| (entry.assign)(self, plain.trim()).is_some())
                .ok_or_else(|| entry.refuse(&subject, written))?;
            // An empty variable would count as unset.
            seen.insert(entry.variable(), format!("{plain:1}"));
        }
        Ok(seen)
    }
}

/// The start of the line that holds `offset`. Whatever is invisible, or only looks like ASCII, is
/// escaped, since text copied from a page is often wrong in just that way.
fn show_line(text: &str, offset: usize) -> String {
    let before = text.bytes().take(offset).filter(|&b| b == b'\n').count();
    let line = text.lines().nth(before).unwrap_or_default();
    let show = |c: char| match c {
        ' '..='~' => c.to_string(),
        _ => c.escape_default().to_string(),
    };
    line.chars().take(SHOWN_CHARS).map(show).collect()
}

fn read_bounded(path: &Path) -> Result<Vec<u8>, SettingsError> {
    let (limit, shown) = (LIMIT_KIB * KIB, path.display());
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            SettingsError(format!("cannot read the settings file {shown}: {error}"))
        })?;
    if bytes.len() > limit {
        return Err(SettingsError(format!(
            "{shown} is larger than {LIMIT_KIB} KiB, the limit for a settings file; check the path"
        )));
    }
    Ok(bytes)
}

/// Sections, dotted keys and inline tables all come to the same dotted names.
fn flatten<'a>(
    prefix: &str,
    table: &'a DeTable<'a>,
    pairs: &mut Vec<(String, &'a Spanned<DeValue<'a>>)>,
) {
    for (name, value) in table {
        let key = format!("{prefix}{}", name.get_ref());
        match value.get_ref() {
            DeValue::Table(inner) => flatten(&format!("{key}."), inner, pairs),
            _ => pairs.push((key, value)),
        }
    }
}

/// The value as a variable would hold it, so that one parser serves both.
fn as_text(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Boolean(flag) => Some(flag.to_string()),
        DeValue::Integer(number) => {
            let number = i64::from_str_radix(number.as_str(), number.radix()).ok()?;
            Some(number.to_string())
        }
        DeValue::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(|item| as_text(item.get_ref())).collect();
            Some(items?.join(","))
        }
        DeValue::Float(_) | DeValue::Datetime(_) | DeValue::Table(_) => None,
    }
}
