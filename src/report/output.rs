//! Writes the results as JSON, CSV, HTML, Markdown and LaTeX, escaping users' text for each.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tera::{Context, Kwargs, State, Tera};

use super::benchmark::Benchmark;
use super::escape;
use super::folder::OutputFolder;
use super::manifest::Manifest;
use super::results::Results;
use super::spreadsheet::SHEETS;
use super::view::{
    BenchmarkSections, DetailSections, Finding, SummarySections, Table, critical_difference,
};
use crate::error::{bad_input, require};
use crate::{files, json};

pub(super) const TABLES_DIR: &str = "tables";
/// It renders the files in that folder, even if the user replaces `table.tex`.
const FLOATS: &str = "built-in-table.tex";
const JSON_FILES: [&str; 2] = [Results::FILE, Manifest::FILE];
const OUTPUTS: [(&str, &str); 3] = [
    ("index.html", include_str!("../../reports/index.html")),
    ("table.md", include_str!("../../reports/table.md")),
    ("table.tex", include_str!("../../reports/table.tex")),
];
const BENCHMARK_OUTPUTS: [(&str, &str); 3] = [
    ("index.html", include_str!("../../reports/benchmark.html")),
    ("table.md", include_str!("../../reports/benchmark.md")),
    ("table.tex", include_str!("../../reports/table.tex")),
];
const INCLUDES: [(&str, &str); 8] = [
    (FLOATS, include_str!("../../reports/table.tex")),
    ("charts.html", include_str!("../../reports/charts.html")),
    ("citations.html", include_str!("../../reports/citations.html")),
    ("finding.html", include_str!("../../reports/finding.html")),
    ("grid.html", include_str!("../../reports/grid.html")),
    ("head.html", include_str!("../../reports/head.html")),
    ("style.css", include_str!("../../reports/style.css")),
    ("page.js", include_str!("../../reports/page.js")),
];

pub struct Templates {
    /// Each output's name and template.
    outputs: Vec<(String, String)>,
    /// The JSON file that is written with them.
    json: &'static str,
}

impl Default for Templates {
    fn default() -> Self {
        Self::new(OUTPUTS, Results::FILE)
    }
}

impl Templates {
    pub fn for_benchmark() -> Self {
        Self::new(BENCHMARK_OUTPUTS, Manifest::FILE)
    }

    fn new(outputs: [(&str, &str); 3], json: &'static str) -> Self {
        Self { outputs: outputs.map(|(name, text)| (name.into(), text.into())).into(), json }
    }

    /// Adds a user's template. Its output is named after it, without `.tera`, and may replace a
    /// built-in output.
    pub fn add(&mut self, file: &Path) -> Result<()> {
        let text = fs::read_to_string(file)
            .map_err(|error| bad_input!("cannot read {}: {error}", file.display()))?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_suffix(".tera").unwrap_or(&name);
        require!(
            !JSON_FILES.contains(&name),
            "the output of {} would replace {name}",
            file.display()
        );
        self.outputs.retain(|(existing, _)| existing != name);
        self.outputs.push((name.into(), text));
        Ok(())
    }

    /// The files that [`write`] replaces, apart from the charts and the further tables.
    pub fn output_paths(&self, out: &Path) -> Vec<PathBuf> {
        let rendered = self.outputs.iter().map(|(name, _)| name.as_str());
        rendered
            .chain([self.json])
            .chain(SHEETS.map(|sheet| sheet.file))
            .map(|name| out.join(name))
            .collect()
    }

    fn compile(&self) -> Result<Tera> {
        let mut tera = Tera::new();
        tera.register_filter("markdown", |text: &str, _: Kwargs, _: &State| escape::markdown(text));
        tera.register_filter("latex", |text: &str, _: Kwargs, _: &State| escape::latex(text));
        let outputs = self.outputs.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        tera.add_raw_templates(INCLUDES.into_iter().chain(outputs)).map_err(template_error)?;
        Ok(tera)
    }

    fn render(&self, tera: &Tera, context: &Context, out: &OutputFolder) -> Result<()> {
        self.outputs.iter().try_for_each(|(name, _)| {
            out.write(name, tera.render(name, context).map_err(template_error)?)
        })
    }
}

pub fn write(results: &Results, templates: &Templates, out: &OutputFolder) -> Result<()> {
    let (tera, summary) = (templates.compile()?, SummarySections::new(results));
    out.write(Results::FILE, to_json(results)?)?;
    SHEETS.iter().try_for_each(|sheet| out.write(sheet.file, sheet.of_results(results)?))?;
    let details = DetailSections::new(results, out)?;
    let mut context = Context::from_serialize(&for_sharing(&summary)?)?;
    context.extend(Context::from_serialize(&for_sharing(&details)?)?);
    context.insert("finding", &for_sharing(&Finding::new(results, out.root()))?);
    context.insert("results", &for_sharing(results)?);
    templates.render(&tera, &context, out)?;
    write_tables(
        &tera,
        summary.appendix.iter().chain(&details.slice_tables),
        results.report.text_width,
        out,
    )
}

/// Writes the files above the data sets' folders.
pub fn write_benchmark(
    benchmark: &Benchmark,
    templates: &Templates,
    out: &OutputFolder,
) -> Result<()> {
    let (tera, manifest) = (templates.compile()?, Manifest::new(benchmark));
    out.write(Manifest::FILE, to_json(&manifest)?)?;
    SHEETS.iter().try_for_each(|sheet| out.write(sheet.file, sheet.of_benchmark(benchmark)?))?;
    let sections = BenchmarkSections::new(benchmark);
    let mut context = Context::from_serialize(&for_sharing(&sections)?)?;
    context.insert("finding", &for_sharing(&Finding::of_benchmark(benchmark))?);
    context.insert("benchmark", &serde_json::to_value(manifest)?);
    context.insert("ranks", &for_sharing(&Vec::from_iter(critical_difference(benchmark, out)?))?);
    templates.render(&tera, &context, out)?;
    write_tables(&tera, sections.appendix.iter(), benchmark.text_width(), out)
}

/// Writes `index.html` from a template that may use the shipped includes.
pub(super) fn write_page(template: &str, page: &impl Serialize, out: &OutputFolder) -> Result<()> {
    let templates = Templates { outputs: vec![("index.html".into(), template.into())], json: "" };
    templates.render(&templates.compile()?, &Context::from_serialize(page)?, out)
}

/// Each table comes with the stem of its file's name.
fn write_tables<'a>(
    tera: &Tera,
    mut tables: impl Iterator<Item = &'a (String, Table)>,
    text_width: Option<usize>,
    out: &OutputFolder,
) -> Result<()> {
    tables.try_for_each(|(stem, table)| {
        let context = Context::from_serialize(&for_sharing(
            &json!({ "latex": table.layout(text_width), "latex_notes": [] }),
        )?)?;
        out.write(
            format!("{TABLES_DIR}/{stem}.tex"),
            tera.render(FLOATS, &context).map_err(template_error)?,
        )
    })
}

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(files::without_home(&serde_json::to_string_pretty(value)?) + "\n")
}

/// The value without the user's home folder, and without the learner that a reason names.
fn for_sharing(value: &impl Serialize) -> Result<serde_json::Value> {
    let mut value = serde_json::to_value(value)?;
    json::map_strings(&mut value, &|text| {
        let text = files::without_home(text);
        let mut parts = Vec::from_iter(text.split(" at position ").map(str::to_owned));
        for part in parts.iter_mut().rev().skip(1) {
            if let Some(start) = part.rfind("learner ") {
                part.replace_range(start.., "a learner");
            }
        }
        parts.join(" at position ")
    });
    Ok(value)
}

fn template_error(error: tera::Error) -> anyhow::Error {
    let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
    bad_input!("invalid template: {error}{cause}")
}
