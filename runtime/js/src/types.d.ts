/** Values by `cb`'s own column names. Columns that the model does not read are ignored. */
export interface Row {
  /** Several are a list, or joined by `|`. */
  readonly concept?: string | number | readonly (string | number)[] | null;
  readonly item?: string | number | null;
  /** In seconds. */
  readonly time?: number;
  readonly correct?: boolean | number;
  readonly [column: string]: unknown;
}

/** What a model expects of a learner's next answer. */
export interface Prediction {
  /** The probability of a right answer. */
  p_correct: number;
  /** The probability of each option, if the model predicts which is picked. */
  p_options: number[] | null;
  /** Whether training never saw the concept, or one of the concepts. */
  unseen_concept: boolean;
  /** Whether training had items, and this question has none of them. */
  unseen_item: boolean;
}
