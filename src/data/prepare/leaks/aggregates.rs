//! Tells a column that was computed from a group's answers from one that only predicts them.
//!
//! Answers are noisy, so even a perfect difficulty orders some items against their counts of right
//! and wrong answers. A column that was computed from those counts never does.

use std::hash::Hash;

use rand::RngExt;
use rand_distr::Binomial;
use rustc_hash::FxHashMap;

use crate::rng;

/// The rows that share a value of the column, such as one item's.
#[derive(Clone, Copy)]
pub struct Group {
    pub value: f64,
    pub right: u32,
    pub total: u32,
}

impl Group {
    fn mean(&self) -> f64 {
        f64::from(self.right) / f64::from(self.total)
    }

    /// Whether it has no fewer right answers than `other`, no more wrong ones, and is not the same.
    fn dominates(&self, other: &Self) -> bool {
        self.right >= other.right
            && self.total - self.right <= other.total - other.right
            && (self.right, self.total) != (other.right, other.total)
    }
}

/// Groups rows, each a key, a value and an answer. `None` unless each key has one value.
pub fn group_by<K: Hash + Eq>(
    rows: impl Iterator<Item = (K, f64, bool)>,
) -> Option<FxHashMap<K, Group>> {
    let mut groups = FxHashMap::default();
    for (key, value, correct) in rows.filter(|(_, value, _)| !value.is_nan()) {
        let group = groups.entry(key).or_insert(Group { value, right: 0, total: 0 });
        if group.value != value {
            return None;
        }
        group.right += u32::from(correct);
        group.total += 1;
    }
    Some(groups)
}

/// Whether the values order the groups as their answers do, with far fewer exceptions than there
/// are when the answers are drawn again. That holds after rounding, smoothing and any monotone scale.
pub fn follows_counts(groups: &[Group]) -> bool {
    const MAX_GROUPS: usize = 600;
    let mut groups = groups.to_vec();
    groups.sort_by(|a, b| {
        a.value.total_cmp(&b.value).then((a.right, a.total).cmp(&(b.right, b.total)))
    });
    let groups = rng::sample(groups, MAX_GROUPS, &mut rng::stream("groups", 0));
    // The first order holds for any summary. The second ranks more pairs, and holds for a mean.
    follows(&groups, Group::dominates) || follows(&groups, |a, b| a.mean() > b.mean())
}

/// `groups` are sorted by value.
fn follows(groups: &[Group], is_better: impl Fn(&Group, &Group) -> bool) -> bool {
    const DRAWS: usize = 200;
    /// Of the mean over the draws. A column from the training rows alone has about twice this.
    const MAX_RATIO: f64 = 0.2;
    let [rising, falling] = ordered_pairs(groups, &is_better);
    let exceptions =
        |[up, down]: [f64; 2]| (if rising > falling { down } else { up }) / (up + down).max(1.0);
    let observed = exceptions([rising, falling]);

    let (accuracies, rng) = (true_accuracies(groups), &mut rng::stream("answers", 0));
    let mut redraw = |(group, &accuracy): (&Group, &f64)| {
        let answers = Binomial::new(group.total.into(), accuracy).expect("it is a probability");
        Group { right: rng.sample(answers) as u32, ..*group }
    };
    let mut total = 0.0;
    let is_below_all = (0..DRAWS).all(|_| {
        let drawn = Vec::from_iter(groups.iter().zip(&accuracies).map(&mut redraw));
        let drawn = exceptions(ordered_pairs(&drawn, &is_better));
        total += drawn;
        2.0 * observed < drawn
    });
    let expected = total / DRAWS as f64;
    // Groups that all have the same answers make no exception either.
    is_below_all && observed < MAX_RATIO * expected && expected * (rising + falling) >= 5.0
}

/// The pairs in which the higher value has the better answers, and those in which it has the worse.
fn ordered_pairs(groups: &[Group], is_better: impl Fn(&Group, &Group) -> bool) -> [f64; 2] {
    let mut counts = [0_u32; 2];
    for (at, high) in groups.iter().enumerate() {
        for low in groups[..at].iter().take_while(|low| low.value < high.value) {
            counts[0] += u32::from(is_better(high, low));
            counts[1] += u32::from(is_better(low, high));
        }
    }
    counts.map(f64::from)
}

/// Each group's accuracy without the noise, if the column is sound: its mean, shrunk towards that of
/// the groups with similar values.
fn true_accuracies(groups: &[Group]) -> Vec<f64> {
    const MIN_SIMILAR: usize = 10;
    let (mut accuracies, mut rest) = (Vec::new(), groups);
    while let Some(last) = rest.get(MIN_SIMILAR - 1).or(rest.last()) {
        let similar;
        (similar, rest) = rest.split_at(rest.partition_point(|group| group.value <= last.value));
        let average =
            |of: &dyn Fn(&Group) -> f64| similar.iter().map(of).sum::<f64>() / similar.len() as f64;
        let centre = average(&Group::mean);
        let variance = average(&|group| (group.mean() - centre).powi(2));
        let noise =
            average(&|group| group.mean() * (1.0 - group.mean()) / f64::from(group.total - 1));
        let scale = (1.0 - noise / variance).max(0.0).sqrt();
        accuracies.extend(
            similar.iter().map(|group| (centre + scale * (group.mean() - centre)).clamp(0.0, 1.0)),
        );
    }
    accuracies
}

/// Whether the values are a linear function of the groups' accuracies, or of their logits or logs,
/// far more exactly than noise allows. Unlike the order, this shows in a few large groups.
pub fn equals_means(groups: &[Group]) -> bool {
    let links: [fn(f64) -> f64; 3] = [|p| p, |p| (p / (1.0 - p)).ln(), f64::ln];
    links.into_iter().any(|link| fits_too_well(groups, link))
}

fn fits_too_well(groups: &[Group], link: fn(f64) -> f64) -> bool {
    /// Of the variance that the noise alone would leave.
    const MAX_RESIDUAL: f64 = 0.1;
    const MAX_P_VALUE: f64 = 2e-4;
    let point = |group: &Group| {
        let total = f64::from(group.total);
        let p = (f64::from(group.right) + 0.5) / (total + 1.0);
        let slope = (link(p + 1e-9) - link(p)) / 1e-9;
        let weight = total / (slope * slope * p * (1.0 - p));
        Some((group.value, link(group.mean()), weight)).filter(|(_, y, _)| y.is_finite())
    };
    let points = Vec::from_iter(groups.iter().filter_map(point));
    let sum = |of: &dyn Fn(f64, f64) -> f64| {
        points.iter().map(|&(x, y, weight)| weight * of(x, y)).sum::<f64>()
    };
    let weight = sum(&|_, _| 1.0);
    let (mean_x, mean_y) = (sum(&|x, _| x) / weight, sum(&|_, y| y) / weight);
    let spread = sum(&|_, y| (y - mean_y).powi(2));
    let explained =
        sum(&|x, y| (x - mean_x) * (y - mean_y)).powi(2) / sum(&|x, _| (x - mean_x).powi(2));
    let freedom = points.len() as f64 - 2.0;
    let ratio = ((spread - explained) / freedom).clamp(1e-12, 1.0);
    // Chernoff's bound on the lower tail of a chi-squared variable.
    let p_value = (ratio * (1.0 - ratio).exp()).powf(freedom / 2.0);
    // Among groups of one accuracy, the spread is only rounding error.
    let is_explained = spread > 1e-9 && explained > 0.9 * spread;
    freedom >= 2.0 && is_explained && ratio < MAX_RESIDUAL && p_value < MAX_P_VALUE
}
