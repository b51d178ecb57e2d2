//! Spreads jobs over this machine's GPUs.

use std::sync::{Condvar, Mutex};
use std::{env, fs};

/// The variable that limits a process to some of the GPUs.
pub const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

pub struct GpuPool {
    /// Each GPU's name in [`VISIBLE_DEVICES`]. If there are none, workers inherit the variable.
    ids: Vec<String>,
    /// The number of jobs on each.
    jobs: Mutex<Vec<usize>>,
    jobs_per_gpu: usize,
    freed: Condvar,
}

pub struct GpuPermit<'a> {
    pool: &'a GpuPool,
    index: usize,
}

impl GpuPool {
    /// It counts the driver's device files, since the job may use another CUDA library than ours.
    pub fn of_this_machine(jobs_per_gpu: usize) -> Self {
        let is_gpu = |file: &fs::DirEntry| {
            file.file_name()
                .to_str()
                .and_then(|name| name.strip_prefix("nvidia")?.parse::<u32>().ok())
                .is_some()
        };
        let installed =
            || fs::read_dir("/dev").into_iter().flatten().flatten().filter(is_gpu).count();
        let ids = match env::var(VISIBLE_DEVICES) {
            Ok(list) => list.split(',').map(|id| id.trim().to_owned()).collect(),
            Err(_) => (0..installed()).map(|index| index.to_string()).collect(),
        };
        Self::new(ids, jobs_per_gpu)
    }

    fn new(ids: Vec<String>, jobs_per_gpu: usize) -> Self {
        Self { jobs: vec![0; ids.len().max(1)].into(), ids, jobs_per_gpu, freed: Condvar::new() }
    }

    /// Blocks until a GPU has room, and takes the one with the fewest jobs.
    pub fn acquire(&self) -> GpuPermit<'_> {
        let is_full = |jobs: &mut Vec<usize>| jobs.iter().all(|&count| count >= self.jobs_per_gpu);
        let mut jobs = self.freed.wait_while(self.jobs.lock().unwrap(), is_full).unwrap();
        let index = (0..jobs.len()).min_by_key(|&index| jobs[index]).expect("there is a slot");
        jobs[index] += 1;
        GpuPermit { pool: self, index }
    }
}

impl GpuPermit<'_> {
    pub fn id(&self) -> Option<&str> {
        self.pool.ids.get(self.index).map(String::as_str)
    }
}

impl Drop for GpuPermit<'_> {
    fn drop(&mut self) {
        self.pool.jobs.lock().unwrap()[self.index] -= 1;
        self.pool.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn jobs_go_to_the_least_busy_gpu_and_wait_when_all_are_full() {
        let pool = GpuPool::new(vec!["3".into(), "5".into()], 2);
        let mut permits = Vec::from_iter((0..4).map(|_| pool.acquire()));
        assert!(permits.iter().flat_map(GpuPermit::id).eq(["3", "5", "3", "5"]));
        thread::scope(|scope| {
            let fifth = scope.spawn(|| pool.acquire().id().map(str::to_owned));
            permits.pop();
            assert_eq!(fifth.join().unwrap().as_deref(), Some("5"));
        });
    }
}
