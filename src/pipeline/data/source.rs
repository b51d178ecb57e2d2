//! Finds the files that a `data` section refers to.

use std::path::PathBuf;

use anyhow::Result;

use super::location::DataLocation;
use super::query::QueryPlan;
use super::vectors::VectorSource;
use crate::data::query::ColumnTypes;
use crate::data::simulator::{self, Simulation};
use crate::data::{DataConfig, Format, SplitName, check_cleverbirds_columns, layout};
use crate::dataset::ByEntity;
use crate::engine::{Engine, Input};
use crate::models::Needs;
use crate::steps::simulate::Simulate;

/// A data set's files.
pub struct DataSource {
    /// Local files of answers, each with its split if the config gives one.
    pub(super) answers: Vec<(Option<SplitName>, PathBuf)>,
    /// The questions that `cb predict` is to score after the answers.
    pub candidates: Option<PathBuf>,
    /// Whether the `split` column is in the folders' names instead of in the files.
    pub(super) partitioned: bool,
    pub(super) query: Option<QueryPlan>,
    pub(super) taxonomy: Option<PathBuf>,
    pub(super) side_tables: ByEntity<Option<PathBuf>>,
    pub(super) edges: Option<PathBuf>,
    pub(super) images: Option<VectorSource>,
    pub(super) vectors: ByEntity<Option<VectorSource>>,
}

impl DataSource {
    /// Finds the files, and downloads the answers if they are on the Hub.
    pub fn locate(engine: &Engine, config: &DataConfig) -> Result<Self> {
        let root = match (config.format, &config.path) {
            (Format::Simulated, _) => Some(simulate(engine, config.simulation())?.to_path_buf()),
            (Format::Cleverbirds, Some(path)) => Some(path.clone()),
            _ => None,
        };
        let root = root.map(|path| DataLocation::list(engine, &path)).transpose()?;

        let (mut answers, mut taxonomy) = (Vec::new(), config.taxonomy.clone());
        let mut partitioned = false;
        if let Some(root) = &root {
            let (splits, files): (Vec<_>, Vec<_>) =
                layout::answers(&root.name, &root.files)?.into_iter().unzip();
            root.check_before_download(engine, &files, |file| {
                config
                    .columns
                    .iter()
                    .try_for_each(|columns| check_cleverbirds_columns(file, columns))
            })?;
            answers.extend(splits.into_iter().map(Some).zip(root.fetch(engine, &files)?));
            let bundled = [PathBuf::from(simulator::TAXONOMY)];
            if taxonomy.is_none() && root.files.contains(&bundled[0]) {
                taxonomy = root.fetch(engine, &bundled)?.pop();
            }
        } else {
            for (split, path) in config.files() {
                let location = DataLocation::list(engine, &path)?;
                let column = config.columns.as_ref().and_then(|columns| columns.split.as_deref());
                let partitions = match split {
                    None => layout::partitions(&location.name, &location.files, column)?,
                    Some(_) => None,
                };
                partitioned |= partitions.is_some();
                let tables = partitions.map_or_else(
                    || vec![(split, location.files.clone())],
                    |parts| parts.into_iter().map(|(split, files)| (Some(split), files)).collect(),
                );
                for (split, files) in tables {
                    let shards =
                        location.fetch(engine, &layout::shards(&location.name, &files)?)?;
                    answers.extend(shards.into_iter().map(|shard| (split, shard)));
                }
            }
        }

        let side = config.side_tables();
        let vectors = |entity| {
            side[entity]
                .as_ref()
                .map_or(Ok(None), |it| VectorSource::of_side_table(engine, config, it))
        };
        Ok(Self {
            answers,
            candidates: None,
            partitioned,
            taxonomy,
            side_tables: ByEntity::new(|entity| side[entity].as_ref()?.path.clone()),
            edges: config.concepts.as_ref().and_then(|it| Some(it.edges.as_ref()?.path.clone())),
            images: VectorSource::of_images(engine, config, root)?,
            vectors: ByEntity::try_new(vectors)?,
            query: QueryPlan::locate(engine, config)?,
        })
    }

    /// Makes the query read these files as it read a model's training data, which had these types.
    pub fn read_as_trained(&mut self, types: ColumnTypes) {
        if let Some(query) = &mut self.query {
            query.trained_types = Some(types);
        }
    }

    /// The local paths of all that a model with these needs reads, or without any, of all there is.
    pub fn fetch(self, engine: &Engine, needs: Option<Needs>) -> Result<Vec<PathBuf>> {
        let mut files = Vec::from_iter(self.answers.into_iter().map(|(_, file)| file));
        files.extend(self.query.into_iter().flat_map(|query| query.tables.into_values().flatten()));
        files.extend(self.side_tables.iter().map(|(_, file)| file.clone()).chain(self.edges));
        let images = self.images.iter().filter(|_| needs.is_none_or(|needs| needs.images));
        let vectors = self.vectors.iter().filter(|_| needs.is_none_or(|needs| needs.vectors));
        for source in images.chain(vectors.map(|(_, source)| source)) {
            files.extend(source.files(engine)?);
        }
        Ok(files)
    }
}

pub fn simulate(engine: &Engine, simulation: Simulation) -> Result<Input> {
    engine.run(&Simulate(simulation), "quiz answers")
}
