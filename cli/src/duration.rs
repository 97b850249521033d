//! Lengths of time on a command line.

use std::time::Duration;

/// Ten years, which no clock overflows on.
const LONGEST: f64 = 3650.0 * 86400.0;

/// Reads seconds, or a number with a unit (`ms`, `s`, `m`, `h`, `d`), or `H:MM:SS`.
pub fn parse(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let seconds = match (
        &Vec::from_iter(number.split(':'))[..],
        &text[number.len()..],
    ) {
        (&[hours, minutes, seconds], "") => {
            let whole = |part: &str| part.parse::<u32>().ok().map(f64::from);
            whole(hours)? * 3600.0 + whole(minutes)? * 60.0 + whole(seconds)?
        }
        (_, unit) => {
            let worth = match unit {
                "ms" => 0.001,
                "" | "s" | "sec" => 1.0,
                "m" | "min" => 60.0,
                "h" => 3600.0,
                "d" => 86400.0,
                _ => return None,
            };
            let number = number.trim_end().parse::<f64>().ok();
            number.filter(|it| it.is_finite())? * worth
        }
    };
    Duration::try_from_secs_f64(seconds.min(LONGEST)).ok()
}

#[test]
fn times_are_read_as_people_type_them() {
    for text in [
        "90", "90s", " 90 S\r", "1.5m", "1.5 min", "90000ms", "0.025h", "0:01:30",
    ] {
        assert_eq!(parse(text), Some(Duration::from_secs(90)), "{text}");
    }
    for text in [
        "", "s", "-1", "1:30", "5 weeks", "nan", "nan s", "inf", "1,5", "1:2:3s",
    ] {
        assert_eq!(parse(text), None, "{text}");
    }
    assert_eq!(parse("1e300"), parse("3650d"));
}
