//! Reads `sweep.params` and `vary`: which keys vary, and over what.

use anyhow::Result;
use serde_json::Value;

use crate::config::{Document, Positive, chooses_variant};
use crate::sweep::{self, Domain, MAX_TRIALS, Point, Range};

/// A value in this share of a range, at either end, is on its edge.
const EDGE: f64 = 0.05;

/// The keys of `data` that change what is known about a row, and not which rows there are.
const SAME_ROWS: [&str; 14] = [
    "data.backbone",
    "data.image_features",
    "data.image_precision",
    "data.taxonomy",
    "data.multi_concept",
    "data.columns.extra",
    "data.columns.after",
    "data.items.text",
    "data.items.vectors",
    "data.items.extra",
    "data.concepts.text",
    "data.concepts.vectors",
    "data.concepts.extra",
    "data.text_encoder",
];

/// One value of one dotted key.
pub type Assignment = (String, Document);

/// One parameter. It has several keys where they are linked.
pub struct Axis {
    pub keys: Vec<String>,
    pub written: Document,
    values: AxisValues,
}

enum AxisValues {
    /// Each choice has a value for each key.
    Listed(Vec<Vec<Document>>),
    Range {
        range: Range,
        is_integer: bool,
    },
}

impl Axis {
    /// Finds the lists and ranges, under keys that are dotted or nested.
    pub fn read_all(params: &Document) -> Result<Vec<Self>> {
        let mut axes = Vec::new();
        collect(params, "", &mut axes)?;
        params.require(!axes.is_empty(), "there is nothing to try")?;
        Ok(axes)
    }

    fn read(keys: Vec<String>, written: Document) -> Result<Self> {
        let values = match written.value() {
            Value::Object(_) => {
                let range: Range = written.extract()?;
                range.check().map_err(|problem| written.error(problem))?;
                AxisValues::Range { range, is_integer: false }
            }
            Value::Array(values) if !values.is_empty() => {
                let mut choices: Vec<Document> = Vec::new();
                for (_, value) in written.entries() {
                    if !choices.iter().any(|known| is_equal(known.value(), value.value())) {
                        choices.push(value);
                    }
                }
                let split_choice = |choice| split_choice(choice, keys.len());
                AxisValues::Listed(choices.into_iter().map(split_choice).collect::<Result<_>>()?)
            }
            _ => return Err(written.error("expected a list of values, or `{ low, high }`")),
        };
        Ok(Self { keys, written, values })
    }

    /// Whether its values may change which rows are scored.
    pub fn selects_rows(&self) -> bool {
        self.keys.iter().any(|key| {
            (key.starts_with("eval.") || key.starts_with("data."))
                && !SAME_ROWS.iter().any(|known| known.starts_with(key.as_str()))
        })
    }

    /// The coordinate nearest to a value of its first key.
    pub fn locate(&self, value: &Value) -> f64 {
        match &self.values {
            AxisValues::Listed(choices) => {
                choices.iter().position(|choice| is_equal(choice[0].value(), value)).unwrap_or(0)
                    as f64
            }
            AxisValues::Range { range, .. } => {
                value.as_f64().map_or(range.at(0.5), |value| value.clamp(range.low, range.high))
            }
        }
    }

    /// Whether a better value of its first key may lie just outside it. None lies outside a share of 0
    /// to 1 or below a count of 1, and of two choices one is always the larger.
    pub fn is_on_edge(&self, value: &Value) -> bool {
        let Some(number) = value.as_f64() else { return false };
        let (is_lowest, is_highest, low) = match &self.values {
            AxisValues::Listed(choices) => {
                let all =
                    Vec::from_iter(choices.iter().filter_map(|choice| choice[0].value().as_f64()));
                let has = |test: fn(&f64, &f64) -> bool| {
                    all.len() < 3 || all.iter().any(|it| test(it, &number))
                };
                (!has(f64::lt), !has(f64::gt), number)
            }
            AxisValues::Range { range, .. } => (
                number <= range.at(EDGE),
                number >= range.at(1.0 - EDGE) && (range.high != 1.0 || range.log),
                range.low,
            ),
        };
        is_highest || (is_lowest && low != 0.0 && !(low == 1.0 && value.is_i64()))
    }

    pub fn domain(&self) -> Domain {
        match &self.values {
            AxisValues::Listed(choices) => Domain::Choice(choices.len()),
            AxisValues::Range { range, .. } => Domain::Range(range.clone()),
        }
    }

    /// The first choice, or a range's lower bound as it was written.
    pub fn first(&self) -> Vec<Assignment> {
        match &self.values {
            AxisValues::Listed(_) => self.at(0.0),
            AxisValues::Range { .. } => self.all_keys(self.written.get("low")),
        }
    }

    /// Restricts a range to integers if its bounds are integers and its key resolves to one.
    pub fn infer_integer(&mut self, resolved: Option<&Value>) {
        if let AxisValues::Range { range, is_integer } = &mut self.values {
            let step = range.step.unwrap_or(Positive(1.0));
            *is_integer = resolved.is_some_and(Value::is_i64)
                && [range.high, step.0].iter().all(|number| number.fract() == 0.0);
            range.step = range.step.or(is_integer.then_some(step));
        }
    }

    /// The settings at one coordinate of a point.
    pub fn at(&self, coordinate: f64) -> Vec<Assignment> {
        match &self.values {
            AxisValues::Listed(choices) => {
                self.keys.iter().cloned().zip(choices[coordinate as usize].clone()).collect()
            }
            AxisValues::Range { is_integer, .. } => {
                let value =
                    if *is_integer { (coordinate as i64).into() } else { coordinate.into() };
                self.all_keys(Document::literal(value, self.written.origin().clone()))
            }
        }
    }

    fn all_keys(&self, value: Document) -> Vec<Assignment> {
        self.keys.iter().map(|key| (key.clone(), value.clone())).collect()
    }
}

/// Every combination of the axes' values. `owner` is blamed if there are too many.
pub fn grid(axes: &[Axis], owner: &Document, for_a_range: &str) -> Result<Vec<Point>> {
    let size = |axis: &Axis| match axis.domain() {
        Domain::Choice(count) => Ok(count),
        Domain::Range(_) => Err(axis.written.error(for_a_range)),
    };
    sweep::grid(&axes.iter().map(size).collect::<Result<Vec<_>>>()?)
        .ok_or_else(|| owner.error(format!("that is over {MAX_TRIALS} trials")))
}

pub fn settings_at(axes: &[Axis], point: &Point) -> Vec<Assignment> {
    axes.iter().zip(point).flat_map(|(axis, &value)| axis.at(value)).collect()
}

/// The settings as layers. Those that choose a variant come first, as they reset its other keys.
pub fn layers(settings: &[Assignment]) -> impl Iterator<Item = Document> {
    let mut settings = Vec::from_iter(settings);
    settings.sort_by_key(|(key, _)| !chooses_variant(key));
    settings.into_iter().map(|(key, value)| value.nested(key))
}

fn collect(table: &Document, prefix: &str, axes: &mut Vec<Axis>) -> Result<()> {
    for (name, part) in table.entries() {
        let keys: Vec<String> =
            name.split(',').map(|key| format!("{prefix}{}", key.trim())).collect();
        for (index, key) in keys.iter().enumerate() {
            part.require(key != "seeds", "every seed is run, so seeds cannot be swept or varied")?;
            let is_operational = key.starts_with("slurm.") || key.starts_with("tracking.");
            part.require(!is_operational, "that changes no result")?;
            let mut earlier = axes.iter().flat_map(|axis| &axis.keys).chain(&keys[..index]);
            part.require(earlier.all(|other| other != key), "duplicate key")?;
        }
        let is_range = ["low", "high"].iter().any(|end| part.get(end).is_set());
        if part.value().is_object() && !is_range && keys.len() == 1 {
            collect(&part, &format!("{}.", keys[0]), axes)?;
        } else {
            axes.push(Axis::read(keys, part)?);
        }
    }
    Ok(())
}

/// A choice's value for each linked key: one each from a list, or the same for all.
fn split_choice(choice: Document, keys: usize) -> Result<Vec<Document>> {
    if keys == 1 || !choice.value().is_array() {
        return Ok(vec![choice; keys]);
    }
    let values: Vec<Document> = choice.entries().into_iter().map(|(_, value)| value).collect();
    choice.require(values.len() == keys, format!("expected {keys} values, one for each key"))?;
    Ok(values)
}

/// Equality, with `1` the same as `1.0`.
fn is_equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_equal(a, b))
        }
        _ => left == right,
    }
}
