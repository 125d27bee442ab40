# Workers for git speckit. Each claims a ready feature, builds it and lands it, until none is left.
speckit:
  image: rust:latest
  stage: {stage}
  needs: []
  parallel:
    matrix:
      - WORKER: ["1", "2", "3"]
  timeout: 3h
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
      allow_failure: true
  variables:
    GIT_STRATEGY: clone
  before_script:
    # Install what the project's gates need here too.
    - |
      apt-get update && apt-get install --yes --no-install-recommends glab npm
      {install}
    # The job's own token cannot open merge requests. GITLAB_TOKEN needs the api and write_repository scopes.
    - |
      export GITLAB_HOST="$CI_SERVER_URL"
      git remote set-url origin "$CI_PROJECT_URL.git"
      git config --replace-all credential.helper ''
      git config --add credential.helper '!f() { echo username=oauth2; echo "password=$GITLAB_TOKEN"; }; f'
  script:
    - |
      {configure}
      git speckit sync
      git speckit run --all --land {land} --max-time 150m
