//! Chooses what goes into a model's folder: all that prediction needs, and nothing about a learner.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::models::Evaluation;
use crate::data::query::LearnerTables;
use crate::data::{Format, SideTable, SplitName};
use crate::dataset::{ByEntity, Entity};
use crate::engine::{Engine, Input};
use crate::experiment::Config;
use crate::features::TargetStats;
use crate::files;
use crate::models::TRAINING_DIR;
use crate::models::saved::{Home, NewFolder, Reading, Roster, SavedEncoder, SavedQuery, Training};
use crate::pipeline::data::{Dataset, EncoderFiles, QueryInputs};
use crate::remote::Address;
use crate::report::OutputFolder;

/// Writes the model into the folder `name` of `out`.
pub fn export(
    engine: &Engine,
    Evaluation { model, dataset, .. }: &Evaluation,
    config: &Config,
    seed: u64,
    out: &OutputFolder,
    name: &Path,
) -> Result<()> {
    let (data, summary) = (&config.data, &dataset.summary);
    let saves_learners = data.save_learner_data == Some(true);
    let mut files = BTreeMap::new();
    for file in files::list_recursive(&model.folder)? {
        let source = model.folder.join(&file);
        if !names_learners(&file)
            && (saves_learners || !holds_answers(&file, &source, config, dataset)?)
        {
            files.insert(file, source);
        }
    }
    if let Some(taxonomy) = &dataset.taxonomy {
        taxonomy.require_unchanged()?;
        files.insert(Reading::TAXONOMY.into(), taxonomy.to_path_buf());
    }
    let query = dataset
        .query
        .as_ref()
        .map(|inputs| save_query(inputs, dataset, saves_learners, &mut files));
    let encoder = if config.needs.images { dataset.image_encoder(engine)? } else { None };
    let text_encoder = if config.needs.vectors { dataset.text_encoder(engine)? } else { None };
    let reading = Reading {
        format: if data.format == Format::Simulated { Format::Cleverbirds } else { data.format },
        columns: summary.columns.clone(),
        inferred: summary.settings.clone(),
        multi_concept: data.multi_concept,
        query: query.transpose()?,
        backbone: data.backbone.clone(),
        image_precision: data.image_precision,
        encoder: encoder.as_ref().map(save_encoder),
        side: ByEntity::try_new(|entity| {
            save_side_table(engine, dataset, entity, config, &mut files)
        })?,
        text_encoder: text_encoder.as_ref().map(save_encoder),
    };
    let folder = NewFolder {
        // It must predict what was scored.
        model: model.spec.clone().with_window(config.eval.history),
        simulated: summary.simulated && config.needs.method.reads_train(),
        training: training(config, dataset, seed),
        reading,
        files,
        home: Home {
            fit: Some(model.folder.to_path_buf()),
            images: data.images.as_ref().map(path::absolute).transpose()?,
            encoder: encoder.map(|encoder| encoder.location),
            text_encoder: text_encoder.map(|encoder| encoder.location),
        },
    };
    folder
        .write(&out.staged(name), engine.cache(), |source, file| out.copy(source, &name.join(file)))
}

fn save_encoder(encoder: &EncoderFiles) -> SavedEncoder {
    let address = encoder.location.to_str().filter(|name| name.starts_with(Address::SCHEME));
    SavedEncoder { address: address.map(Into::into), hashes: encoder.hashes() }
}

/// Adds to `files` what the model reads about items or concepts. Their links are in the fit's files.
fn save_side_table(
    engine: &Engine,
    dataset: &Dataset,
    entity: Entity,
    config: &Config,
    files: &mut BTreeMap<PathBuf, PathBuf>,
) -> Result<Option<SideTable>> {
    let Some(table) = dataset.summary.side[entity].clone() else { return Ok(None) };
    let mut table = SideTable { edges: None, ..table };
    let folder = Path::new(Reading::SIDE).join(entity.plural());
    if config.needs.vectors {
        for file in dataset.vector_files(engine, entity)? {
            let name = Path::new(file.file_name().unwrap_or_default()).with_extension("npz");
            files.insert(table.vectors.insert(folder.join("vectors")).join(name), file);
        }
    }
    table.text.take_if(|_| !config.needs.vectors || table.vectors.is_some());
    match &dataset.side_tables[entity] {
        Some(file) if table.reads_columns() => {
            file.require_unchanged()?;
            let name = folder.join("table").with_extension(file.extension().unwrap_or_default());
            files.insert(table.path.insert(name).clone(), file.to_path_buf());
        }
        _ => table.id = None,
    }
    Ok((table.path.is_some() || table.vectors.is_some()).then_some(table))
}

/// Whether a file of a fit has hashes of learners' names. Prediction never needs those.
fn names_learners(file: &Path) -> bool {
    file == Roster::FILE || file == Path::new(TRAINING_DIR).join(TargetStats::FOLDS_FILE)
}

/// Whether it is a kind's own copy of the rows, or a data file that the user's code has read.
fn holds_answers(file: &Path, source: &Path, config: &Config, dataset: &Dataset) -> Result<bool> {
    if !config.needs.runs_user_code() {
        return Ok(false);
    }
    let hash = files::hash(source)?.to_string();
    Ok(config.model.build()?.learner_files().iter().any(|name| file == *name)
        || dataset.files.iter().any(|data| data.hash() == hash))
}

/// Adds the shards of the tables that are saved to `files`.
fn save_query(
    inputs: &QueryInputs,
    dataset: &Dataset,
    saves_learners: bool,
    files: &mut BTreeMap<PathBuf, PathBuf>,
) -> Result<SavedQuery> {
    let withheld =
        if saves_learners { BTreeSet::new() } else { tables_about_learners(inputs, dataset)? };
    let mut tables = BTreeMap::new();
    for (index, (table, shards)) in inputs.tables.iter().enumerate() {
        if withheld.contains(table) {
            tables.insert(table.clone(), None);
            continue;
        }
        let folder = Path::new(Reading::TABLES).join(index.to_string());
        for (number, (_, shard)) in shards.iter().enumerate() {
            shard.require_unchanged()?;
            let name = folder
                .join(number.to_string())
                .with_extension(shard.extension().unwrap_or_default());
            files.insert(name, shard.to_path_buf());
        }
        tables.insert(table.clone(), Some(folder));
    }
    Ok(SavedQuery { sql: inputs.query.clone(), types: inputs.types.clone(), tables })
}

fn tables_about_learners<'a>(
    inputs: &'a QueryInputs,
    dataset: &Dataset,
) -> Result<BTreeSet<&'a String>> {
    let mut found = BTreeSet::new();
    if inputs.tables.is_empty() {
        return Ok(found);
    }
    let learner_column = dataset.summary.columns.as_ref().and_then(|it| it.learner.as_deref());
    let encoding = dataset.summary.settings.encoding.as_deref();
    let train = dataset.split(SplitName::Train);
    let test = LearnerTables::new(&train, &inputs.query, &inputs.types, learner_column, encoding)?;
    for (table, shards) in &inputs.tables {
        if test.is_about_learners(shards.iter().map(|(_, shard): &(String, Input)| &**shard))? {
            found.insert(table);
        }
    }
    Ok(found)
}

fn training(config: &Config, dataset: &Dataset, seed: u64) -> Training {
    let mut settings = config.settings();
    settings.retain(|key, _| Training::covers(key));
    settings.insert("seeds".into(), json!([seed]));
    Training {
        seed,
        settings,
        rows: dataset.summary.rows[&SplitName::Train],
        learners: dataset.summary.learners[&SplitName::Train],
        hash: dataset.split(SplitName::Train).hash(),
        last_time: dataset.summary.last_training_time,
        leaks: dataset.summary.leaks.clone(),
    }
}
