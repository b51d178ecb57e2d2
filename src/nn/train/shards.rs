//! Divides a batch into shards, and computes them on however many cores are idle.
//!
//! The shards depend on the batch alone, and their results are combined in order, so the number of
//! threads changes no bit.

use anyhow::Result;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::batching::BatchItem;
use crate::config::Limit;

/// Below this many rows, the overhead of a second shard outweighs what a second core would gain.
const HALVED_FROM: usize = 512;

/// Runs of adjacent items, of about `size` rows at most, and two or more unless the batch is small.
/// Their number is a power of two, so that they divide evenly among two or four cores.
pub fn split<T: BatchItem>(items: &[T], size: Limit) -> Vec<&[T]> {
    fn halve<T: BatchItem>(items: &[T], shards: usize) -> Vec<&[T]> {
        if shards < 2 || items.len() < 2 {
            return vec![items];
        }
        let mut remaining = items.iter().map(T::rows).sum::<usize>() / 2;
        let first_half = items.iter().take_while(|item| {
            let fits = item.rows() <= 2 * remaining;
            remaining = remaining.saturating_sub(item.rows());
            fits
        });
        let (first, second) = items.split_at(first_half.count().clamp(1, items.len() - 1));
        [halve(first, shards / 2), halve(second, shards / 2)].concat()
    }
    let Limit::AtMost(size) = size else { return vec![items] };
    let rows: usize = items.iter().map(T::rows).sum();
    let fewest = if rows >= HALVED_FROM { 2 } else { 1 };
    halve(items, rows.div_ceil(size).next_power_of_two().max(fewest))
}

/// Threads that follow the number of idle cores.
#[derive(Default)]
pub struct ShardPool {
    pool: Option<ThreadPool>,
    /// More threads than this would have nothing to do.
    most_shards: usize,
}

/// tch's tensors are not `Sync`, although libtorch lets threads read a tensor at once, and run
/// backward passes through graphs that share only their leaves.
struct Shared<F>(F);

// SAFETY: see `ShardPool::map`, the only place that makes one.
unsafe impl<F> Sync for Shared<F> {}

impl<F> Shared<F> {
    fn get(&self) -> &F {
        &self.0
    }
}

impl ShardPool {
    /// Applies `compute` to each shard on up to `threads` threads.
    ///
    /// # Safety
    ///
    /// `compute` must be `Sync` but for tensors, and must change none of those.
    pub unsafe fn map<T: Sync, R: Send>(
        &mut self,
        threads: usize,
        shards: &[T],
        compute: impl Fn(&T) -> R,
    ) -> Result<Vec<R>> {
        if threads.min(shards.len()) < 2 {
            return Ok(shards.iter().map(compute).collect());
        }
        self.most_shards = self.most_shards.max(shards.len());
        let threads = threads.min(self.most_shards);
        let pool = match self.pool.take().filter(|pool| pool.current_num_threads() == threads) {
            Some(pool) => pool,
            None => ThreadPoolBuilder::new().num_threads(threads).build()?,
        };
        let compute = Shared(compute);
        let all = || shards.par_iter().with_max_len(1).map(|shard| compute.get()(shard)).collect();
        Ok(self.pool.insert(pool).install(all))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::batching::Window;

    #[test]
    fn shards_keep_every_item_in_order_and_have_about_equal_rows() {
        let shards = |lengths: &[usize], size| {
            let window = |&length: &usize| Window { rows: 0..length, first_scored: 0 };
            let windows = Vec::from_iter(lengths.iter().map(window));
            let shards = split(&windows, size);
            assert_eq!(shards.concat(), windows);
            Vec::from_iter(shards.iter().map(|shard| shard.len()))
        };
        assert_eq!(shards(&[10; 8], Limit::AtMost(80)), [8]);
        assert_eq!(shards(&[10; 8], Limit::AtMost(30)), [2; 4]);
        assert_eq!(shards(&[100; 8], Limit::AtMost(1000)), [4, 4]);
        assert_eq!(shards(&[100; 8], Limit::All), [8]);
        assert_eq!(shards(&[1, 1, 2, 2, 3, 9], Limit::AtMost(10)), [5, 1]);
        assert_eq!(shards(&[200, 200, 200], Limit::AtMost(1)), [1; 3]);
    }
}
