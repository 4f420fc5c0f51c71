# The commonest messages of the GNU tools in other languages.

- kind: undefined-reference
  match:
    - '对''(?P<subject>[^''(]+)[^'']*''未定义的引用'
    - '(?:[Nn]icht definierter Verweis auf|référence indéfinie vers|referencia a|riferimento non definito a|referência indefinida (?:para|a)|неопределённая ссылка на) [''«»] ?(?P<subject>[\w:~]+)'
    - '''(?P<subject>[^''(]+)[^'']*'' に対する定義されていない参照'
  unless: '[Ww]arning'
  summary: 'Nothing on the link line defines {subject}{parameters}.'
  remedy: 'Add the library or object that defines {subject}, after those that use it.'

- kind: library-missing
  match:
    - '(?:找不到|ne peut (?:pas )?trouver|no se puede encontrar|невозможно найти|impossibile trovare) -l(?P<key>[^\s:]+)'
    - '-l(?P<key>[^\s:]+) (?:kann nicht gefunden werden|が見つかりません)'
  subject: '-l{key}'
  summary: 'The linker cannot find the library {key} (lib{key}.so or lib{key}.a).'
  remedy: 'Install the development package of lib{key}, or add its directory with -L in LDFLAGS.'

- kind: make-rule-missing
  role: fatal
  match: '\*\*\* (?:没有规则可以?(?:制作|创建)目标|Keine Regel(?: vorhanden)?, um(?: das (?:Ziel|Target))?|(?:Aucune|Pas de) règle pour fabriquer la cible|No hay ninguna regla para construir el objetivo|Нет правила для сборки цели) ?["''„«»] ?(?P<subject>[\w./+-]+)'
  summary: '{subject} does not exist, and no rule makes it.'
  remedy: 'Add {subject} to the tree, or take it out of the build files. Check that configure has run to its end.'

- kind: command-missing
  role: hint
  match: '(?P<subject>[^\s:]+) ?: (?:commande introuvable|Kommando nicht gefunden|Befehl nicht gefunden|orden no encontrada|未找到命令|命令未找到|コマンドが見つかりません|[Кк]оманда не найдена|comando non trovato)'
  summary: 'The command {subject} was not found.'
  remedy: 'Install {subject}, load its module, or put its directory on PATH.'

- kind: make-rule-missing
  role: fatal
  match: '\*\*\* (?:No se especificó ningún objetivo|Keine Targets angegeben|Es wurden keine Ziele angegeben|Pas de cibles? spécifiées?|没有指明目标并且找不到|Не заданы цели)'
  subject: 'makefile'
  summary: 'make finds no makefile.'
  remedy: 'Check the directory, and that configure has run to its end there.'

- kind: duplicate-symbol
  match:
    - '(?:Mehrfachdefinition von|définitions multiples de|definiciones múltiples de|повторное определение) [''«»] ?(?P<subject>[\w:~]+)'
    - '''(?P<subject>[^'']+)'' ?(?:被多次定义|が重複して定義されています)'
  summary: '{subject} is defined more than once.'
  remedy: 'Keep one definition of {subject}: declare it extern in headers, or make it static.'

- kind: compiler-flag-unsupported
  match:
    - '(?:错误|エラー|Fehler|erreur|ошибка) ?: (?:unrecognized command.line option|无法识别的命令行选项|(?:nicht erkannte|unbekannte) Kommandozeilenoption) ?[''"»](?P<subject>-[\w=+,.-]+)'
    - 'option ["«''] ?(?P<subject>-[\w=+,.-]+).{0,3} de la ligne de commande non reconnue'
  summary: 'The compiler does not take the option {subject}.'
  remedy: 'Remove {subject} from the flags, or use a compiler, version and architecture that has it.'
