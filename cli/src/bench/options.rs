//! The command line of `ringway bench`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use lexopt::{Arg, ValueExt};
use ringway_bench::Plan;

use crate::values;

pub struct Options {
    pub plan: Plan,
    /// How long to run the tools suite, if that is the one asked for.
    pub tools: Option<Duration>,
    pub json: bool,
    pub csv: Option<PathBuf>,
    pub plots: Option<PathBuf>,
    pub config: Option<OsString>,
    /// The same options for the ranks, each as one word, so that the launcher takes none for its own.
    pub for_ranks: Vec<OsString>,
}

/// `None` asks for help.
pub fn parse(args: Vec<OsString>) -> Result<Option<Options>, lexopt::Error> {
    let (mut sizes, mut time) = (Vec::new(), Duration::from_secs(25));
    let (mut json, mut csv, mut plots, mut config) = (false, None, None, None);
    let (mut for_ranks, mut overlap, mut tools) = (Vec::new(), false, false);
    let mut parser = lexopt::Parser::from_args(args);
    let joined = |name: &str, value: &OsStr| [OsStr::new(name), value].join(OsStr::new("="));
    let mut value = |parser: &mut lexopt::Parser, name| {
        values::next(parser, name).inspect(|value| for_ranks.push(joined(name, value)))
    };
    while let Some(arg) = parser.next()? {
        match arg {
            Arg::Long("help") | Arg::Short('h') => return Ok(None),
            Arg::Long("tools") => tools = true,
            Arg::Long("json") => json = true,
            Arg::Long("overlap") => overlap = true,
            Arg::Long("sizes") => {
                sizes.extend(parse_sizes(&value(&mut parser, "--sizes")?.string()?)?)
            }
            Arg::Long("seconds") => time = values::seconds(value(&mut parser, "--seconds")?)?,
            Arg::Long("csv") => csv = Some(value(&mut parser, "--csv")?.into()),
            Arg::Long("plots") => plots = Some(value(&mut parser, "--plots")?.into()),
            Arg::Long("config") => {
                config = Some(joined("--config", &values::next(&mut parser, "--config")?));
            }
            _ => return Err(arg.unexpected()),
        }
    }
    for_ranks.extend(json.then(|| "--json".into()));
    for_ranks.extend(overlap.then(|| "--overlap".into()));
    if overlap && plots.is_some() {
        return Err("--overlap draws no plots; use --csv or --json".into());
    }
    if tools && (overlap || plots.is_some() || !sizes.is_empty()) {
        return Err("--tools is a suite of its own, with no --overlap, --plots or --sizes".into());
    }
    let plan = if overlap { Plan::overlap } else { Plan::new };
    Ok(Some(Options {
        plan: plan(&sizes, time).map_err(|error| error.to_string())?,
        tools: tools.then_some(time),
        json,
        csv,
        plots,
        config,
        for_ranks,
    }))
}

fn parse_sizes(list: &str) -> Result<Vec<usize>, String> {
    let size = |text: &str| {
        // "1,024" or "16,000" is more likely one number than two.
        let grouped = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        ringway_tuning::parse_size(text.trim())
            .filter(|_| !grouped)
            .ok_or_else(|| format!("--sizes has {text:?}, which is not a size like 3000 or 16KiB"))
    };
    list.split(',').map(size).collect()
}
