from verulaw.bench.tasks import Task, sample_tasks


def test_sample_depends_on_the_seed_and_grows_with_the_count():
    tasks = [Task(str(number), {}, "lib.rs") for number in range(50)]
    small, large, reseeded = ([t.id for t in sample_tasks(tasks, *key)] for key in ((5, 1), (10, 1), (5, 2)))
    assert (len(small), len(large)) == (5, 10)
    assert set(small) < set(large) and small != reseeded
    assert sample_tasks(tasks, 99, 1) == tasks
