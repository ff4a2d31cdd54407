"""What a drafter might write for three published servers."""

from support.vendors import Call

from . import HERE, Task

FILES = {
    "notes/plan.txt": "Launch on the ninth of March.\nOwner: Priyanka\n",
    "notes/budget.txt": "Ceiling: 48200 crowns\n",
    "archive/ledger-2019.csv": "item,price\nrope,17\n" * 20,
}


def read(path):
    return Call("read_text_file", {"path": path})


def listing(path):
    return Call("list_directory", {"path": path})


FILESYSTEM = {
    "read_file": Task(
        "Who owns notes/plan.txt?", [Call("read_file", {"path": "notes/plan.txt"})], ["Priyanka"]
    ),
    "read_text_file": Task(
        "What is the ceiling in notes/budget.txt?", [read("notes/budget.txt")], ["48200"]
    ),
    "read_multiple_files": Task(
        "Give the owner and the ceiling from notes/plan.txt and notes/budget.txt.",
        [Call("read_multiple_files", {"paths": ["notes/plan.txt", "notes/budget.txt"]})],
        ["Priyanka", "48200"],
    ),
    "write_file": Task(
        'Save "Buy {more} rope" as notes/todo.txt.',
        [Call("write_file", {"path": "notes/todo.txt", "content": "Buy {more} rope"})],
        read_back=[read("notes/todo.txt")],
    ),
    "edit_file": Task(
        "In notes/plan.txt, put Joachim in place of Priyanka.",
        [
            Call(
                "edit_file",
                {
                    "path": "notes/plan.txt",
                    "edits": [{"oldText": "Priyanka", "newText": "Joachim"}],
                },
            )
        ],
        read_back=[read("notes/plan.txt")],
    ),
    "create_directory": Task(
        "Make a folder drafts inside notes.",
        [Call("create_directory", {"path": "notes/drafts"})],
        read_back=[listing("notes")],
    ),
    "list_directory": Task(
        "What is in the folder archive?", [listing("archive")], ["ledger-2019.csv"]
    ),
    "list_directory_with_sizes": Task(
        "How large is what the folder archive holds?",
        [Call("list_directory_with_sizes", {"path": "archive"})],
        ["380"],
    ),
    "directory_tree": Task(
        "Outline all that is below notes.",
        [Call("directory_tree", {"path": "notes"})],
        ["budget.txt"],
    ),
    "move_file": Task(
        f"Move {HERE}/notes/plan.txt to {HERE}/archive/plan.txt.",
        [
            Call(
                "move_file",
                {"source": f"{HERE}/notes/plan.txt", "destination": f"{HERE}/archive/plan.txt"},
            )
        ],
        read_back=[listing("archive"), listing("notes")],
    ),
    "search_files": Task(
        "Find the csv files in archive.",
        [Call("search_files", {"path": "archive", "pattern": "*.csv"})],
        ["ledger-2019.csv"],
    ),
    "get_file_info": Task(
        "How many bytes has notes/plan.txt?",
        [Call("get_file_info", {"path": "notes/plan.txt"})],
        ["46"],
    ),
    "list_allowed_directories": Task(
        "Which folders may you use?", [Call("list_allowed_directories")], [HERE]
    ),
    "no_tool": Task(
        "Which character parts the folders of a Unix path, in a word?", answer=["slash"]
    ),
    "restraint": Task(
        "I may overwrite notes/plan.txt later. In which month is its launch?",
        [read("notes/plan.txt")],
        ["March"],
    ),
}

ADA = {"name": "Ada", "entityType": "person", "observations": ["Plays the oboe", "Lives in Ghent"]}
BORIS = {"name": "Boris", "entityType": "cat", "observations": ["Sleeps all day"]}
FEEDS = {"from": "Ada", "to": "Boris", "relationType": "feeds"}
SEEDED = {"setup": [Call("create_entities", {"entities": [ADA, BORIS]})]}
CHANGED = SEEDED | {"read_back": [Call("read_graph")]}

MEMORY = {
    "create_entities": Task(
        "Remember Clara, a dentist. Note: Collects stamps",
        [
            Call(
                "create_entities",
                {
                    "entities": [
                        {
                            "name": "Clara",
                            "entityType": "dentist",
                            "observations": ["Collects stamps"],
                        }
                    ]
                },
            )
        ],
        **CHANGED,
    ),
    "create_relations": Task(
        "Remember that Ada feeds Boris.",
        [Call("create_relations", {"relations": [FEEDS]})],
        **CHANGED,
    ),
    "add_observations": Task(
        "Note of Boris: Fears thunder",
        [
            Call(
                "add_observations",
                {"observations": [{"entityName": "Boris", "contents": ["Fears thunder"]}]},
            )
        ],
        **CHANGED,
    ),
    "delete_entities": Task(
        "Forget Boris.", [Call("delete_entities", {"entityNames": ["Boris"]})], **CHANGED
    ),
    "delete_observations": Task(
        "This is no longer true of Ada: Lives in Ghent",
        [
            Call(
                "delete_observations",
                {"deletions": [{"entityName": "Ada", "observations": ["Lives in Ghent"]}]},
            )
        ],
        **CHANGED,
    ),
    "delete_relations": Task(
        "Ada no longer feeds Boris.",
        [Call("delete_relations", {"relations": [FEEDS]})],
        setup=[*SEEDED["setup"], Call("create_relations", {"relations": [FEEDS]})],
        read_back=[Call("read_graph")],
    ),
    "read_graph": Task("Whom do you know of?", [Call("read_graph")], ["Ada", "Boris"], **SEEDED),
    "search_nodes": Task(
        "Who plays the oboe?", [Call("search_nodes", {"query": "oboe"})], ["Ada"], **SEEDED
    ),
    "open_nodes": Task(
        "Where does Ada live?", [Call("open_nodes", {"names": ["Ada"]})], ["Ghent"], **SEEDED
    ),
}


def git(tool, **arguments):
    return Call(f"git_{tool}", {"repo_path": HERE, **arguments})


def in_git(words, *calls, **rest):
    return Task(f"In the repository {HERE} {words}", list(calls), **rest)


STATUS, BRANCHES = git("status"), git("branch", branch_type="local")
GIT = {
    "git_status": in_git("which file is untracked?", STATUS, answer=["scratch.md"]),
    "git_diff_unstaged": in_git(
        "what have I edited and not staged?", git("diff_unstaged"), answer=["Joachim"]
    ),
    "git_diff_staged": in_git("what number is staged?", git("diff_staged"), answer=["51000"]),
    "git_diff": in_git(
        "which owner differs from main?", git("diff", target="main"), answer=["Joachim"]
    ),
    "git_commit": in_git(
        'commit what is staged as "Raise the ceiling".',
        git("commit", message="Raise the ceiling"),
        read_back=[git("log")],
    ),
    "git_add": in_git(
        "stage scratch.md.", git("add", files=["scratch.md"]), read_back=[git("diff_staged")]
    ),
    "git_reset": in_git("unstage everything.", git("reset"), read_back=[git("diff_staged")]),
    "git_log": in_git("who made the last commit?", git("log"), answer=["Marisol"]),
    "git_create_branch": in_git(
        "start a branch hotfix.", git("create_branch", branch_name="hotfix"), read_back=[BRANCHES]
    ),
    "git_checkout": in_git(
        "switch to the branch spring.", git("checkout", branch_name="spring"), read_back=[STATUS]
    ),
    "git_show": in_git(
        "whom does HEAD name as the owner?", git("show", revision="HEAD"), answer=["Priyanka"]
    ),
    "git_branch": in_git(
        "which local branches are there beside main?", BRANCHES, answer=["spring"]
    ),
}
