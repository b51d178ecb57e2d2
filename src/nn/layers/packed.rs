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
    group_sizes: Vec<i64>,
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
            group_sizes: places.map(|place| group(place).count() as i64).collect(),
        }
    }

    /// [batch, time, width] -> a [chains, width] for each group.
    pub fn pack(&self, sequence: &Tensor) -> Vec<Tensor> {
        lookup(&sequence.flatten(0, 1), &self.order).split_with_sizes(&self.group_sizes, 0)
    }

    /// The groups' steps in their first order, as [batch * time, width].
    pub fn unpack(&self, groups: &[Tensor]) -> Tensor {
        lookup(&Tensor::cat(groups, 0), &self.order.argsort(0, false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_follow_the_chains_and_unpack_to_the_first_order() {
        let chains = PackedChains::new(&[None, None, Some(1), Some(0), Some(2), None], Device::Cpu);
        let steps = Tensor::arange(6, tch::kind::INT64_CPU).view([1, 6, 1]);
        let groups = chains.pack(&steps);
        let values = groups.iter().map(|group| Vec::<i64>::try_from(group.view(-1)).unwrap());
        assert_eq!(Vec::from_iter(values), [vec![1, 0, 5], vec![2, 3], vec![4]]);
        assert_eq!(chains.unpack(&groups), steps.view([6, 1]));
    }
}
