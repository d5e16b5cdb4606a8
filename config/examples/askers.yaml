# Users who asked a question but never answered one, written four ways.
# An empty owner is NULL in SQL, and NOT IN finds nothing if its list holds a NULL.
datasets:
  users: {files: data/users.csv}
  questions: {files: data/questions.csv}
  answers: {files: data/answers.csv}

jobs:
  subquery_in_where:
    kind: sql
    query: |
      select id from users
      where id in (select owner from questions)
        and id not in (select owner from answers where owner is not null)
      order by id
  subquery_in_from:
    kind: sql
    query: |
      select users.id
      from users join (
        select owner, max(answered) as answered
        from (select owner, 0 as answered from questions union all select owner, 1 from answers)
        group by owner
      ) as posts on posts.owner = users.id
      where posts.answered = 0
      order by users.id
  with_except:
    kind: sql
    query: |
      select users.id as id from users join questions on questions.owner = users.id
      except select owner from answers
      order by id
  outer_join:
    kind: sql
    query: |
      select distinct users.id
      from users
        join questions on questions.owner = users.id
        left join answers on answers.owner = users.id
      where answers.id is null
      order by users.id
