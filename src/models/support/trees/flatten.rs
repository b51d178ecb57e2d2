//! Converts XGBoost's JSON model to the runtime's trees.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use cb_runtime::kinds::trees::{Base, Node, Trees};
use serde::Deserialize;
use serde_json::Value;

/// Each list has an entry for each node. A leaf has no children, and its value as its condition.
#[derive(Deserialize)]
struct Tree {
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<u32>,
    split_conditions: Vec<f32>,
    default_left: Vec<u8>,
}

/// `offset` is the input that the trees' output was added to, if any.
pub fn flatten(json: &[u8], offset: Option<usize>) -> Result<Trees> {
    let learner = &serde_json::from_slice::<Value>(json)?["learner"];
    let base_score = learner["learner_model_param"]["base_score"].as_str().unwrap_or_default();
    let p: f32 = base_score.trim_matches(['[', ']']).parse().context("the trees' base score")?;
    let base = match offset {
        Some(input) => Base::Input(input),
        None if learner["objective"]["name"] == "binary:logistic" => {
            Base::Logit((p / (1.0 - p)).ln())
        }
        None => Base::Probability(p),
    };
    let mut flat = Trees { base, roots: vec![], nodes: vec![], values: vec![], depth: 0 };
    for tree in Vec::<Tree>::deserialize(&learner["gradient_booster"]["model"]["trees"])? {
        tree.append_to(&mut flat);
    }
    Ok(flat)
}

impl Tree {
    /// Breadth first, so that a node's children are next to each other.
    fn append_to(&self, Trees { roots, nodes, values, depth, .. }: &mut Trees) {
        roots.push(nodes.len() as u32);
        let mut queue = VecDeque::from([(0, 0)]);
        while let Some((node, level)) = queue.pop_front() {
            let (index, condition) = (nodes.len() as u32, self.split_conditions[node]);
            let children =
                [&self.left_children, &self.right_children].map(|it| it[node].try_into());
            if let [Ok(left), Ok(right)] = children {
                let (input, first_child) =
                    (self.split_indices[node], index + 1 + queue.len() as u32);
                nodes.push(Node::split(
                    input,
                    condition,
                    self.default_left[node] == 0,
                    first_child,
                ));
                values.push(0.0);
                queue.extend([(left, level + 1), (right, level + 1)]);
            } else {
                nodes.push(Node::leaf(index));
                values.push(condition);
                *depth = level.max(*depth);
            }
        }
    }
}
