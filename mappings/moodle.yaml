# The grades of a Moodle quiz: a row for each attempt, and a column such as "Q. 1 /2.00" for each
# question. Only full marks are right. A question without a mark ("-") is left out, and
# a warning counts those that are still to be graded.
# The learner is the email address if there is one, and otherwise the name. Their attempts are in
# the order of "Started on". In a folder, each file is a quiz, and its name is part of the concept.
query: |
  with attempts as (
    select _row, _file, coalesce("Email address", concat_ws(', ', #1, "First name")) as learner,
           regexp_replace(coalesce("Started on", "Started")::varchar, '\s+', ' ', 'g') as written_start,
           coalesce(try_cast(written_start as timestamp), try_strptime(written_start, [
             '%d %B %Y %I:%M %p', '%d %B %Y %I:%M:%S %p', '%d %B %Y %H:%M', '%d %B %Y %H:%M:%S',
             '%B %d %Y %I:%M %p', '%A, %d %B %Y, %I:%M %p'
           ])) as start,
           columns('^Q\. ?\d+ ?/')::varchar
    -- The union adds the columns that an export may lack.
    from (from answers union all by name
          select null::varchar as "Email address", null as "Started on", null as "Started" where false)
    -- The averages at the end have no first name.
    where "First name" is not null
  ),
  marks as (
    select *, try_cast(replace(written_mark, ',', '.') as double) as mark,
           replace(split_part(heading, '/', 2), ',', '.')::double as full_marks,
           trim(split_part(heading, '/', 1)) as question
    from (unpivot attempts on columns('^Q\.') into name heading value written_mark)
  )
  select _row, learner, mark >= full_marks as correct,
         if((select count(distinct _file) > 1 from attempts), _file || ': ', '') || question as concept,
         if(start is null and count(distinct _row) over (partition by learner) > 1,
            error('a learner has several attempts, and their order is unknown: "Started on" is '
                  || coalesce('"' || written_start || '", not a date like "10 March 2024 9:00 AM"', 'missing')),
            row_number() over (order by start, _row, regexp_extract(question, '\d+')::integer)) as "order",
         (select nullif(count(*), 0) || if(count(*) = 1, ' answer is', ' answers are') || ' left out for a mark that is not a number, such as "'
                 || min(written_mark) || '"'
          from marks where mark is null and written_mark <> '-') as _warning,
         (select 'questions left out because they have no mark ("-"): ' || nullif(count(*), 0)
          from marks where written_mark = '-') as _note
  from marks where mark is not null
