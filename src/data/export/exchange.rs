//! The files that a `command` model's program reads, and the predictions that it writes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::writer::{self, OutputColumn};
use crate::data::io::{Cell, ColumnSpec, read_rows};
use crate::dataset::{Layout, Prediction, Split, Vectors, Vocabulary};

/// How many invalid rows an error lists as examples.
const MAX_EXAMPLES: usize = 5;

/// Writes every row of a split. `item`, `options`, `key` and `label` are null if the data lacks them.
pub fn write_histories(
    split: &Split,
    names: &Vocabulary,
    images: Option<&Vectors>,
    path: &Path,
) -> Result<()> {
    let source = &split.columns;
    let members = |row| Some(names.members_of(&split.question(row)).collect());
    let options =
        |row| split.has_options().then(|| names.options_of(&split.question(row)).collect());
    let prefixed = |prefix: &str, names: &[String]| {
        Vec::from_iter(names.iter().map(|name| format!("{prefix}_{name}")))
    };
    let Layout { tags, numbers, after, .. } = &split.layout;
    let [tag_names, number_names] = [tags, numbers].map(|names| prefixed("extra", names));
    let after_names = prefixed("after", after);
    let mut columns = Vec::from(OutputColumn::row_keys(split));
    columns.extend(OutputColumn::question_names(split, names));
    columns.extend([
        ("options", OutputColumn::Texts(Box::new(options))),
        ("key", OutputColumn::integers(&source.key)),
        ("label", OutputColumn::integers(&source.label)),
        ("correct", OutputColumn::integers(&source.correct)),
        ("scored", OutputColumn::Flag(Box::new(|row| split.is_target(row)))),
        ("members", OutputColumn::Texts(Box::new(members))),
    ]);
    columns.extend(images.map(|images| {
        ("has_photo", OutputColumn::Flag(Box::new(|row| images.has(split.item_id(row)))))
    }));
    columns.extend(after_names.iter().enumerate().map(|(index, name)| {
        (name.as_str(), OutputColumn::Float(Box::new(move |row| split.answer(row).after[index])))
    }));
    if !source.time.is_empty() {
        columns.push(("time", OutputColumn::Double(Box::new(|row| source.time[row]))));
    }
    columns.extend(tag_names.iter().enumerate().map(|(index, name)| {
        let tag = move |row| names.tags.get(split.question(row).tags[index].0 as usize);
        let value = move |row| tag(row).strip_prefix(&tags[index])?.strip_prefix('=');
        (name.as_str(), OutputColumn::Text(Box::new(value)))
    }));
    columns.extend(number_names.iter().enumerate().map(|(index, name)| {
        let value = move |row| split.question(row).numbers[index];
        (name.as_str(), OutputColumn::Float(Box::new(value)))
    }));
    writer::write(split, &columns, &Vec::from_iter(0..split.rows()), path)
}

/// Writes a column for each of `names`, with `value(row, column)` in each cell.
pub fn write_features(
    split: &Split,
    names: &[&str],
    value: &dyn Fn(usize, usize) -> f32,
    path: &Path,
) -> Result<()> {
    let column =
        |(index, &name)| (name, OutputColumn::Float(Box::new(move |row| value(row, index))));
    let columns: Vec<_> = names.iter().enumerate().map(column).collect();
    writer::write(split, &columns, &Vec::from_iter(0..split.rows()), path)
}

/// The invalid rows of a program's predictions: for each problem, a count and the first examples.
#[derive(Default)]
struct RowErrors(Vec<(&'static str, usize, Vec<String>)>);

impl RowErrors {
    fn add(&mut self, problem: &'static str, learner: &str, position: impl Into<i64>) {
        if self.0.iter().all(|known| known.0 != problem) {
            self.0.push((problem, 0, Vec::new()));
        }
        let (_, count, rows) = self.0.iter_mut().find(|known| known.0 == problem).expect("added");
        *count += 1;
        if rows.len() < MAX_EXAMPLES {
            rows.push(format!("learner {learner} at position {}", position.into()));
        }
    }

    fn into_result(self) -> Result<()> {
        let describe = |(problem, count, rows): (&str, usize, Vec<String>)| {
            let (noun, more) = (if count == 1 { "row" } else { "rows" }, count > rows.len());
            format!(
                "{count} {noun} {problem}: {}{}",
                rows.join(", "),
                if more { ", ..." } else { "" }
            )
        };
        if !self.0.is_empty() {
            bail!(
                "CB_OUTPUT has {}",
                self.0.into_iter().map(describe).collect::<Vec<_>>().join("; ")
            );
        }
        Ok(())
    }
}

fn probability(cell: &Cell) -> Option<f32> {
    cell.number().ok().filter(|p| (0.0..=1.0).contains(p)).map(|p| p as f32)
}

/// Reads one prediction for each target row of a split, in any order.
pub fn read_predictions(split: &Split, path: &Path) -> Result<Prediction> {
    let rows: HashMap<&str, _> =
        split.histories().map(|history| (history.learner, history.rows)).collect();
    let find = |learner: &str, position: i64| {
        let (rows, position) = (rows.get(learner)?.clone(), u32::try_from(position).ok()?);
        Some(rows.start + split.columns.position[rows].binary_search(&position).ok()?)
    };
    let width = split.layout.width;
    let (mut p_correct, mut p_options) = (vec![0.5; split.rows()], Vec::new());
    let (mut seen, mut errors) = (vec![false; split.rows()], RowErrors::default());

    let mut specs = Vec::from(["learner", "position", "p_correct"].map(ColumnSpec::required));
    specs.push(ColumnSpec::optional("p_options"));
    let result = read_rows(path, &specs, |line| {
        let (learner, position) = (line.read(0, Cell::name)?, line.read(1, Cell::integer)?);
        let mut problem = |problem| {
            errors.add(problem, &learner, position);
            Ok(())
        };
        let Some(row) = find(&learner, position) else { return problem("not in CB_INPUT") };
        if std::mem::replace(&mut seen[row], true) {
            return problem("given twice");
        }
        if !split.is_target(row) {
            return Ok(());
        }
        match probability(line.cell(2)) {
            Some(p) => p_correct[row] = p,
            None => return problem("whose p_correct is not a finite number from 0 to 1"),
        }
        if !split.has_options() || *line.cell(3) == Cell::NoColumn {
            return Ok(());
        }
        let values: Option<Vec<f32>> = match line.cell(3) {
            Cell::List(cells) => cells.iter().map(probability).collect(),
            _ => None,
        };
        let Some(values) =
            values.filter(|values| values.len() == split.question(row).options.len())
        else {
            return problem("whose p_options is not a finite number from 0 to 1 for each option");
        };
        if (values.iter().sum::<f32>() - 1.0).abs() > 0.01 {
            return problem("whose p_options does not add up to 1");
        }
        p_options.resize(split.rows() * width, 0.0);
        p_options[row * width..][..values.len()].copy_from_slice(&values);
        Ok(())
    });
    // This is a failure of the program, so it is not reported as bad input.
    let hide_path = |error| format!("{error:#}").replace(&*path.to_string_lossy(), "CB_OUTPUT");
    result.map_err(|error| anyhow!(hide_path(error)))?;
    for row in split.targets().filter(|&row| !seen[row]) {
        let learner = split.learners.get(split.learner_of(row));
        errors.add("missing", learner, split.columns.position[row]);
    }
    errors.into_result()?;
    Ok(Prediction { p_options: p_options.into(), ..Prediction::binary(p_correct) })
}
