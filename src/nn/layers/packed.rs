//! Runs a recurrence over many short chains of steps at once.

use std::cmp::Reverse;

use tch::{Device, Tensor};

use crate::nn::ops::Upload;
use crate::nn::ops::lookup;

/// The steps of a batch, regrouped by their place in a chain, as in PyTorch's `PackedSequence`: the
/// first steps of all chains, then the second steps, and so on. Longer chains come first, so each
/// group continues the first chains of the group before.
pub struct PackedChains {
    /// The steps, group after group.
    order: Tensor,
    pub group_sizes: Vec<usize>,
}

impl PackedChains {
    /// `previous` has the step that each step follows, over a flattened [batch, time].
    pub fn new(previous: &[Option<usize>], device: Device) -> Self {
        let (mut chains, mut chain_of) = (Vec::<Vec<i64>>::new(), Vec::new());
        for (step, previous) in (0..).zip(previous) {
            let chain = previous.map_or(chains.len(), |previous| chain_of[previous]);
            chains.resize_with(chains.len().max(chain + 1), Vec::new);
            chains[chain].push(step);
            chain_of.push(chain);
        }
        chains.sort_by_key(|chain| Reverse(chain.len()));
        let group = |place: usize| chains.iter().map_while(move |chain| chain.get(place).copied());
        let places = 0..chains[0].len();
        Self {
            order: Tensor::from_slice(&Vec::from_iter(places.clone().flat_map(group)))
                .upload(device),
            group_sizes: places.map(|place| group(place).count()).collect(),
        }
    }

    /// [batch, time, width] -> [batch * time, width], group after group.
    pub fn pack(&self, sequence: &Tensor) -> Tensor {
        lookup(&sequence.flatten(0, 1), &self.order)
    }

    /// Puts packed steps back in their first order.
    pub fn unpack(&self, packed: &Tensor) -> Tensor {
        lookup(packed, &self.order.argsort(0, false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_follow_the_chains_and_unpack_to_the_first_order() {
        let chains = PackedChains::new(&[None, None, Some(1), Some(0), Some(2), None], Device::Cpu);
        let steps = Tensor::arange(6, tch::kind::INT64_CPU).view([1, 6, 1]);
        let packed = chains.pack(&steps);
        assert_eq!(packed.view(-1), Tensor::from_slice(&[1_i64, 0, 5, 2, 3, 4]));
        assert_eq!(chains.group_sizes, [3, 2, 1]);
        assert_eq!(chains.unpack(&packed), steps.view([6, 1]));
    }
}
