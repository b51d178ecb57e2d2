# The KDD Cup 2010 sets, such as Algebra I 2005-2006 and Bridge to Algebra 2006-2007.
# The skill model is the file's first: KC(Default) or KC(SubSkills).
# To choose another: --set 'data.columns.concept=KC(KTracedSkills)'
learner: Anon Student Id
item: step
concept: skills
correct: Correct First Attempt
answered: First Transaction Time
separator: "~~"
# Many steps have no skill, and published results leave them out.
without_concept: drop
query: |
  select _row, "Anon Student Id", "First Transaction Time", "Correct First Attempt",
         concat_ws(' / ', "Problem Name", "Step Name") as step,
         columns('^KC ?\('), list_value(unpack(columns('^KC ?\(')::varchar)) as models,
         models[1] as skills
  from answers
  where "Correct First Attempt" is not null and "First Transaction Time" is not null
    and (select if(count("First Transaction Time") = 0, error('"First Transaction Time" is blank in every row'), true)
         from answers)
