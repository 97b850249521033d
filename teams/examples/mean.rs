//! Joins a job under any launcher, or none. Rank 0 deals out numbers, and all ranks learn their mean.
//!
//! `cargo build -p ringway-teams --example mean && ringway run -n 4 target/debug/examples/mean`

use futures_executor::block_on;
use ringway::{Error, ThreadLevel};
use ringway_teams::Op;

const EACH: usize = 1000;

fn main() -> Result<(), Error> {
    let job = ringway_teams::join(ringway::pre_init(ThreadLevel::Single)?)?;
    let (team, count) = (job.team(), EACH * job.size());

    let all = match job.rank() {
        0 => Vec::from_iter((1..=count).map(|it| it as f64)),
        _ => Vec::new(),
    };
    let mut own = [0.0; EACH];
    team.scatter(&all, &mut own, 0)?;

    // A nonblocking collective is an ordinary request, which any executor can await.
    let request = team.start_allreduce(vec![own.iter().sum::<f64>()], Op::Sum);
    let (result, sum) = block_on(request.into_future());
    result?;
    println!("the mean of 1 to {count} is {}", sum[0] / count as f64);
    job.leave()
}
