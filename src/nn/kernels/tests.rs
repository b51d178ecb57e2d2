//! Compares each kernel's values and gradients with its reference implementation.

use rand::RngExt;
use tch::Tensor;

use super::*;
use crate::rng::{self, Rng};

/// Avoids libtorch's global generator, which concurrent tests share.
fn random(shape: &[i64], rng: &mut Rng) -> Tensor {
    let values = (0..shape.iter().product()).map(|_| rng.random_range(-1.0..1.0_f32));
    Tensor::from_slice(&values.collect::<Vec<_>>()).view(shape)
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &Tensor) {
    let scale = expected.abs().max().double_value(&[]).max(1.0);
    assert!(
        found.allclose(expected, 0.0, 2e-5 * scale, false),
        "{}",
        (found - expected).abs().max()
    );
}

type Implementation<'a, const N: usize> = &'a dyn Fn(&[Tensor; N]) -> Tensor;

#[track_caller]
fn assert_agree<const N: usize>(shapes: [&[i64]; N], implementations: [Implementation<N>; 2]) {
    let [found, expected] = implementations.map(|implementation| {
        let rng = &mut rng::stream("kernels", 0);
        let inputs = shapes.map(|shape| random(shape, rng).set_requires_grad(true));
        let output = implementation(&inputs);
        let loss = (&output * random(&output.size(), rng)).sum(None);
        // Run the backward pass twice, as ATKT does.
        Tensor::run_backward(&[&loss], &inputs, true, false);
        Tensor::run_backward(&[&loss], &inputs, false, false).into_iter().chain([output])
    });
    found.zip(expected).for_each(|(found, expected)| assert_close(&found, &expected));
}

#[test]
fn lstm_matches_libtorch() {
    for (batch, time, width) in [(3, 1, 32), (3, 7, 32), (1, 4, 5), (100, 7, 20), (11, 3, 100)] {
        let rows =
            Tensor::arange(batch * time, tch::kind::INT64_CPU).remainder(5).view([batch, time]);
        let call = |implementation: fn(&Tensor, &Tensor, &LstmWeights) -> Tensor,
                    [table, weights @ ..]: &[Tensor; 5]| {
            implementation(table, &rows, &weights.each_ref().map(|weight| weight * 0.5))
        };
        let shapes =
            [&[5, 6][..], &[4 * width, 6], &[4 * width, width], &[4 * width], &[4 * width]];
        assert_agree(
            shapes,
            [&|inputs| call(lstm, inputs), &|inputs| call(lstm::reference, inputs)],
        );
    }
}

#[test]
fn memory_read_matches_reference() {
    let call = |implementation: fn(&Tensor, &Tensor, &Tensor, &Tensor) -> Tensor,
                [first, weights, erase, add]: &[Tensor; 4]| {
        implementation(first, &weights.softmax(-1, None), &erase.sigmoid(), add)
    };
    for (time, width) in [(9, 32), (2, 16), (11, 20)] {
        let shapes = [&[5, width][..], &[2, time, 5], &[2, time, width], &[2, time, width]];
        assert_agree(
            shapes,
            [&|inputs| call(read_memory, inputs), &|inputs| call(memory::reference, inputs)],
        );
    }
}

#[test]
fn attention_matches_reference_across_sizes_and_options() {
    for (time, size, min_lag, has_decay, weighting) in [
        (1, 16, 1, true, Weighting::Softmax),
        (37, 16, 0, true, Weighting::Softmax),
        (20, 5, 1, true, Weighting::Softmax),
        (33, 32, 0, false, Weighting::Softmax),
        (9, 5, 0, false, Weighting::Softmax),
        (37, 16, 0, false, Weighting::TopK(5)),
        (3, 16, 1, false, Weighting::TopK(5)),
        (37, 16, 1, true, Weighting::MaxOut),
    ] {
        let call = |implementation: fn(&Tensor, &Tensor, &Tensor, AttentionOptions) -> Tensor,
                    [query, key, value, decay]: &[Tensor; 4]| {
            let decay = decay.softplus();
            implementation(
                &(query * 4.0),
                key,
                value,
                AttentionOptions { min_lag, decay: has_decay.then_some(&decay), weighting },
            ) + decay.sum(None)
        };
        let shape = &[2, 3, time, size][..];
        assert_agree(
            [shape, shape, shape, &[3]],
            [&|all| call(attend, all), &|all| call(attention::reference, all)],
        );
    }
}

#[test]
fn linked_scan_matches_reference() {
    let previous = [None, Some(0), None, Some(1), None, Some(4), Some(5), None];
    let call = |implementation: fn(&Tensor, &Tensor, &[Option<usize>]) -> Tensor,
                [gates, candidates]: &[Tensor; 2]| {
        implementation(&gates.sigmoid(), candidates, &previous)
    };
    assert_agree(
        [&[2, 4, 5], &[2, 4, 5]],
        [&|inputs| call(linked_scan, inputs), &|inputs| call(scan::reference, inputs)],
    );
}

#[test]
fn every_operation_of_a_recurrence_matches_reference() {
    let run = |[initial, terms, first, second]: &[Tensor; 4]| {
        unroll([initial, terms], [first, second], |[mut state, terms], [first, second]| {
            let mut outputs = Vec::new();
            for term in terms.chunks(2) {
                state = Node::concat(&[state, state.first(2)]);
                let factors = Vec::from_iter((0..state.rows()).map(|row| 0.3 - 0.1 * row as f32));
                let read = state.sum_blocks(2, factors.clone());
                let gain = (read.apply(first) - term).tanh() + read * read;
                state = (state.apply(second).sigmoid() * state).add_to_blocks(gain, factors);
                outputs.push(gain);
            }
            outputs
        })
    };
    for width in [5, 32] {
        assert_agree(
            [&[2, width], &[8, width], &[width, width], &[width, width]],
            [&run, &|inputs| with_references(|| run(inputs))],
        );
    }
}

#[test]
fn waviness_matches_reference() {
    let scored = Tensor::from_slice(&[1.0_f32, 1.0, 0.0, 1.0, 1.0, 1.0]).view([2, 3]);
    assert_agree(
        [&[2, 3, 21]],
        [&|[outputs]| waviness(outputs, &scored, [0.3, 2.0]), &|[outputs]| {
            waviness::reference(outputs, &scored, [0.3, 2.0])
        }],
    );
}

#[test]
fn adam_step_matches_reference() {
    let step =
        AdamStep { rates: [0.1, 0.01, 0.3], decay_factor: 0.99, step_size: 0.2, epsilon: 1e-8 };
    let [found, expected] = [AdamStep::apply, AdamStep::reference].map(|implementation| {
        let rng = &mut rng::stream("kernels", 0);
        let tensors = [(); 5].map(|()| random(&[3, 11], rng).abs());
        implementation(step, tensors.each_ref());
        tensors
    });
    found.iter().zip(&expected).for_each(|(found, expected)| assert_close(found, expected));
}

#[test]
fn dropout_masks_have_the_given_rate_and_are_independent() {
    let [first, second] = [(); 2].map(|()| dropout_mask(&[1000, 1000], 0.25).eq(0.0));
    let share = |dropped: &Tensor| dropped.to_kind(tch::Kind::Float).mean(None).double_value(&[]);
    assert!((share(&first) - 0.25).abs() < 0.003);
    for other in [second, first.roll(1, 0), first.roll(1, 1)] {
        assert!((share(&first.logical_and(&other)) - 0.0625).abs() < 0.002);
    }
    assert_close(&dropout_mask(&[100], 0.2).max(), &Tensor::from(1.25_f32));
}
