//! Sizes and times, with their units.

pub(super) const KIB: usize = 1 << 10;
pub(super) const MIB: usize = 1 << 20;
pub(super) const GIB: usize = 1 << 30;

/// Each unit's worth and spellings, the largest first. The first spelling is the one printed.
type Units = [(u64, &'static [&'static str])];

pub(super) const BYTES: &Units = &[
    (1 << 40, &["TiB", "t", "tb", "ti"]),
    (1 << 30, &["GiB", "g", "gb", "gi"]),
    (1 << 20, &["MiB", "m", "mb", "mi"]),
    (1 << 10, &["KiB", "k", "kb", "ki"]),
    (1, &["B", "", "byte", "bytes"]),
];

pub(super) const NANOSECONDS: &Units = &[
    (1_000_000_000, &["s", "sec"]),
    (1_000_000, &["ms", "msec"]),
    (1_000, &["us", "\u{b5}s", "\u{3bc}s", "usec"]),
    (1, &["ns", "nsec"]),
];

pub(super) fn parse_quantity(text: &str, units: &Units) -> Option<u64> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '_');
    let number: f64 = text[..text.len() - unit.len()]
        .replace('_', "")
        .parse()
        .ok()?;
    let unit = unit.trim_start();
    if number == 0.0 && unit.is_empty() {
        return Some(0);
    }
    let spelled = |name: &&str| name.eq_ignore_ascii_case(unit);
    let &(worth, _) = units.iter().find(|(_, names)| names.iter().any(spelled))?;
    // "1.024" with no unit may be a thousands separator; it is certainly not a count of bytes.
    let whole = worth > 1 || !text.contains('.');
    // The cast saturates, and every range ends far below where a float loses integers.
    whole.then(|| (number * worth as f64).round() as u64)
}

pub(super) fn show_quantity(amount: u64, units: &Units) -> String {
    match units
        .iter()
        .find(|(worth, _)| amount.is_multiple_of(*worth))
    {
        Some((worth, names)) if amount > 0 => format!("\"{}{}\"", amount / worth, names[0]),
        _ => amount.to_string(),
    }
}

/// Reads a number of bytes as a setting would have it, such as `13312` or `13KiB`.
pub fn parse_size(text: &str) -> Option<usize> {
    usize::try_from(parse_quantity(text, BYTES)?).ok()
}

/// Writes a number of bytes in the largest unit that divides it, as in `16 KiB` or `16385 B`.
pub fn show_size(bytes: usize) -> String {
    let divides = |worth: u64| worth == 1 || bytes > 0 && (bytes as u64).is_multiple_of(worth);
    let unit = BYTES.iter().find(|(worth, _)| divides(*worth));
    unit.map_or_else(String::new, |(worth, names)| {
        format!("{} {}", bytes as u64 / worth, names[0])
    })
}
