//! Seeded randomness that is the same on every machine, at any number of threads.

use rand::SeedableRng;

pub type Rng = rand_pcg::Pcg64;

fn digest(purpose: &str, seed: u64, name: &str) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&seed.to_le_bytes()).update(purpose.as_bytes()).update(&[0]);
    hasher.update(name.as_bytes()).finalize().into()
}

/// A generator for one purpose, independent of every other purpose's.
pub fn stream(purpose: &str, seed: u64) -> Rng {
    named_stream(purpose, seed, "")
}

/// A generator for one named item, such as a learner, independent of which other items exist.
pub fn named_stream(purpose: &str, seed: u64, name: &str) -> Rng {
    Rng::from_seed(digest(purpose, seed, name))
}

/// A platform-independent hash of a name. Sorting by it gives a shuffle that does not depend on the
/// input order.
pub fn stable_hash(purpose: &str, name: &str) -> u64 {
    u64::from_le_bytes(*digest(purpose, 0, name).first_chunk().expect("32 bytes hold 8"))
}

/// A uniform sample of at most `limit` of the items, in their original order.
pub fn sample<T: Copy>(items: Vec<T>, limit: usize, rng: &mut Rng) -> Vec<T> {
    if items.len() <= limit {
        return items;
    }
    let mut chosen = rand::seq::index::sample(rng, items.len(), limit).into_vec();
    chosen.sort_unstable();
    chosen.into_iter().map(|index| items[index]).collect()
}
